"""JPEG chunks, decoded straight to the size wanted."""

import simplejpeg

from trigone.core.arrays import Pixels

# An Adobe marker with transform 0. It tells the decoder that the samples are RGB, which Aperio's tiles do not say.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


def stream_head(tables: bytes | None, *, rgb: bool) -> bytes:
    """The bytes that make each chunk of a level a whole JPEG file. A chunk's own JFIF marker overrides `rgb`."""
    return b"\xff\xd8" + (_RGB_MARKER if rgb else b"") + (tables[2:-2] if tables else b"")


def decode_jpeg(head: bytes, data: bytes, shrink: int, size: tuple[int, int]) -> Pixels:
    """A chunk of at most `size` (width, height), at 1/`shrink`. Damage is an error, not a grey smear."""
    stream = head + data[2:]
    height, width, *_ = simplejpeg.decode_jpeg_header(stream)
    if width > size[0] or height > size[1]:
        raise ValueError(f"a JPEG of {width} by {height} px where {size[0]} by {size[1]} px was expected")
    return simplejpeg.decode_jpeg(stream, min_width=-(-width // shrink), min_height=-(-height // shrink), strict=True)
