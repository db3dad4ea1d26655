"""What kind of image a TIFF holds, from the first few hundred bytes of its tags.

A study asks this of each of thousands of files. A TIFF library would also load each one's table of tiles, which takes
25 ms for a whole slide.
"""

import struct
from pathlib import Path

import tifffile

from trigone.core.faults import may_be_damage
from trigone.core.tissue import CLASSES, class_name
from trigone.io import ome

_WIDTH, _PHOTOMETRIC, _SAMPLE_FORMAT = 256, 262, 339
_INTEGERS = {3: "H", 4: "I", 16: "Q"}  # by TIFF's field types
_RGB_OR_YCBCR, _FLOATS = (2, 6), 3
_MOST_TAGS, _WIDEST_PREVIEW_PX = 4096, 8192


def is_tissue_map(path: Path) -> bool:
    """Whether the file is a TIFF of floating-point values. A slide never is."""
    return _first_values(path).get(_SAMPLE_FORMAT) == _FLOATS


def is_surely_he(path: Path) -> bool:
    """Whether a TIFF cannot be a multiplex image: it is a large colour picture, or its planes are tissue classes."""
    tags = _first_values(path)
    if tags.get(_SAMPLE_FORMAT) != _FLOATS:
        return tags.get(_PHOTOMETRIC) in _RGB_OR_YCBCR and tags.get(_WIDTH, 0) > _WIDEST_PREVIEW_PX
    try:
        with tifffile.TiffFile(path) as tiff:
            classes = {class_name(name) for name in ome.channel_names(ome.images(tiff)[0])}
    except Exception as error:
        if not may_be_damage(error):
            raise
        return False  # its readers say what is wrong
    return bool(classes) and classes <= set(CLASSES)


def _first_values(path: Path) -> dict[int, int]:
    """The first value of the first image's width, colour model and sample format. Empty for any other file."""
    if path.suffix.lower() not in (".tif", ".tiff") or not path.is_file():
        return {}
    try:
        with path.open("rb") as stream:
            head = stream.read(16)
            order = {b"II": "<", b"MM": ">"}[head[:2]]

            def number(code: str, source: bytes) -> int:
                return struct.unpack_from(order + code, source)[0]

            # BigTIFF has words of eight bytes where TIFF has four, and counts its tags in one.
            word, size, tally = {42: ("I", 4, "H"), 43: ("Q", 8, "Q")}[number("H", head[2:])]
            stream.seek(number(word, head[size:]))
            count = min(number(tally, stream.read(struct.calcsize(tally))), _MOST_TAGS)
            entries = stream.read(count * (4 + 2 * size))
            values = {}
            for tag, kind, length, field in struct.iter_unpack(f"{order}HH{word}{size}s", entries):
                if tag in (_WIDTH, _PHOTOMETRIC, _SAMPLE_FORMAT):
                    code = _INTEGERS[kind]
                    if length * struct.calcsize(code) > size:  # the field holds the values' offset
                        stream.seek(number(word, field))
                        field = stream.read(8)
                    values[tag] = number(code, field)
            return values
    except (OSError, KeyError, ValueError, OverflowError, struct.error):  # opening it as a slide says what is wrong
        return {}
