"""Standard BioTools' MCD files: records of pixels, then an index in XML."""

import warnings
from functools import lru_cache, partial

import numpy as np

from trigone.core.faults import unsupported
from trigone.io.imc.acquisition import Acquisition, Planes, blank_planes, place_records
from trigone.io.imc.members import Member

_OPENING, _CLOSING = (tag.encode("utf-16-le") for tag in ("<MCDSchema", "</MCDSchema>"))
_TAIL_BYTES = (1 << 23, 1 << 28)  # where to look for the index
_CHUNK_RECORDS = 8192


@lru_cache(maxsize=8)
def mcd_acquisitions(member: Member) -> tuple[Acquisition, ...]:
    """Every region that was planned, acquired or not. Raises ValueError if the index is lost."""
    from readimc.mcd_parser import MCDParser, MCDParserError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it takes a region that was never acquired for one that overlaps the next
            slides = MCDParser(_index(member)).parse_slides()
        found = []
        acquisitions = [each for slide in slides for each in slide.acquisitions]
        for each in acquisitions:
            start, end, height, width = (
                int(each.metadata[key]) for key in ("DataStartOffset", "DataEndOffset", "MaxY", "MaxX")
            )
            if (width_bytes := each.metadata.get("ValueBytes", "4")) in ("2", "8"):
                raise unsupported(f"values of {width_bytes} bytes", "Export its acquisitions as TXT or OME-TIFF.")
            shape = (each.num_channels, height, width)
            name = f"{member.file.stem}_{each.id:03d}"
            acquired = (end - start + 1) // (4 * (shape[0] + 3)) / max(height * width, 1)
            read = partial(_read, member, start, end, shape)
            channels, labels = tuple(each.channel_names), tuple(each.channel_labels)
            about = each.id, each.description or "", acquired, height * width
            found.append(Acquisition(name, member.file.name, channels, labels, each.pixel_size_x_um, read, *about))
    except (MCDParserError, SyntaxError, KeyError) as error:
        raise ValueError(f"its index is garbled: {error}") from error
    return tuple(found)


def _index(member: Member) -> str:
    with member.open() as stream:
        for length in _TAIL_BYTES:
            stream.seek(max(member.size - length, 0))
            tail = stream.read()
            start, end = tail.rfind(_OPENING), tail.rfind(_CLOSING)
            if 0 <= start < end:
                return tail[start : end + len(_CLOSING)].decode("utf-16-le")
    raise ValueError("the index at its end is missing")


def _read(member: Member, start: int, end: int, shape: tuple[int, int, int]) -> Planes:
    size = 4 * (shape[0] + 3)
    count, spare = divmod(end - start + 1, size)  # some versions of the instrument's software give the last byte
    if spare > 1 or count < 0 or start + count * size > member.size:
        raise ValueError("its pixels do not fill the bytes that the index gives")
    planes = blank_planes(*shape, count)
    with member.open() as stream:
        stream.seek(start)
        for done in range(0, count, _CHUNK_RECORDS):
            chunk = stream.read(min(_CHUNK_RECORDS, count - done) * size)
            place_records(planes, np.frombuffer(chunk, "<f4").reshape(-1, shape[0] + 3))
    return planes
