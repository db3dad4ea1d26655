"""Turning users' bytes into text, whether they were saved as UTF-8, UTF-16, Windows-1252 or GBK.

- A file, which may be packed and has limits: `packed.open_text(path, bounds)`.
- Bytes that are in memory already: `decode(data)`.
- An open byte stream of any length, such as a member of an archive: `as_utf8(stream)`, which is read once and never
  sought. Put `packed.Metered` around the result, not around the source, so that lines are counted as characters.

All three drop a byte order mark, keep line ends as they are, and raise a `FileFault` for bytes that are not text.
"""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

import chardet

from trigone.core.faults import FileFault

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")  # the last holds GBK
_CHUNK_BYTES = 2**16
_LOOK_AHEAD_BYTES = 2**18
_START_BYTES = 2**10
_CELL_END = re.compile(rb"[\t\r\n,;]")  # none of these is ever part of another character, except in UTF-16


def decode(data: bytes) -> str:
    """The text that `data` holds."""
    return b"".join(_utf8_chunks(io.BytesIO(data))).decode()


def as_utf8(stream: IO[bytes] | io.BufferedIOBase) -> io.BufferedReader:
    """The rest of `stream`, in UTF-8. Closing the result leaves `stream` open."""
    return io.BufferedReader(_Joined(_utf8_chunks(stream)))


def _utf8_chunks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """ASCII reads alike in all but UTF-16, so the encoding is chosen where the first other byte is, however late."""
    lines = 0
    while (data := stream.read(_CHUNK_BYTES)) and data.isascii() and b"\0" not in data[:2]:
        lines += data.count(b"\n")
        yield data
    if not data:
        return
    data += (ahead := stream.read(_LOOK_AHEAD_BYTES))
    decoder = codecs.getincrementaldecoder(encoding_of(data, whole=len(ahead) < _LOOK_AHEAD_BYTES))()
    try:
        while data:
            lines_before, lines = lines, lines + data.count(b"\n")
            yield decoder.decode(data).encode()
            data = stream.read(_CHUNK_BYTES)
        lines_before = lines
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        row = lines_before + error.object.count(b"\n", 0, error.start) + 1
        raise FileFault(
            f"is not text in UTF-8, UTF-16, Windows-1252 or GBK, from row {row:,}. Save it again as UTF-8."
        ) from None


def encoding_of(data: bytes, *, whole: bool = True) -> str:
    """chardet's choice. It models prose, so it is shown each cell that is not ASCII once, without the numbers."""
    if data.startswith(codecs.BOM_UTF8):  # which a stray byte further on must not outvote
        sample = codecs.BOM_UTF8
    elif b"\0" in data[:_START_BYTES]:  # UTF-16 cannot be cut into cells before it is decoded
        sample = data[:_START_BYTES]
    else:
        cells = _CELL_END.split(data)[: None if whole else -1]
        sample = b"".join(dict.fromkeys(cell + b" " for cell in cells if not cell.isascii()))
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return "utf-8-sig" if found["encoding"] in (None, "utf-8") else str(found["encoding"])


class _Joined(io.RawIOBase):
    """Chunks as one stream."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._current = filter(None, chunks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)
