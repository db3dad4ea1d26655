"""Reading text files that may be gzipped or zipped, while checking them against the size limits."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TextIO

import numpy as np

from trigone.core import limits
from trigone.core.errors import InputError
from trigone.core.faults import FileFault, reading
from trigone.core.limits import MB, Limit
from trigone.io.text import as_utf8

_SAMPLE_BYTES = 2**16
_MARGIN = 1.5  # by which the rest of a file may be denser than its start


@dataclass(frozen=True)
class Bounds:
    """The limits on one file. `values` bounds its rows times `columns`."""

    size: Limit | None = None
    rows: Limit | None = None
    values: Limit | None = None
    columns: int = 1

    def applied(self, size: float, rows: float) -> list[tuple[Limit, float]]:
        pairs = (self.size, size), (self.rows, rows), (self.values, rows * self.columns)
        return [(limit, found) for limit, found in pairs if limit]


class Metered(io.BufferedIOBase):
    """A stream that raises a `FileFault` as soon as what was read from it passes a limit."""

    def __init__(self, stream: IO[bytes] | io.BufferedIOBase, bounds: Bounds) -> None:
        self._stream, self._bounds = stream, bounds
        self.size = self.lines = self._line_start = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return b"".join(iter(self.read1, b"")) if size is None or size < 0 else self.read1(size)

    def read1(self, size: int = -1) -> bytes:
        data = self._stream.read(MB if size < 0 else size)
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) or data.count(b"\r")
        if lines:
            self._line_start = self.size + (data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1)
        self.size, self.lines = self.size + len(data), self.lines + lines
        limits.LINE.check(self.size - self._line_start, so_far=True)
        for limit, found in self._bounds.applied(self.size, self.lines - 1):  # the header does not count
            limit.check(found, so_far=True)
        return data

    def skip(self, step: int) -> None:
        """Read and count the rest of the stream, keeping nothing."""
        while self.read1(step):
            pass


@contextmanager
def reading_table(path: Path, damaged: str) -> Iterator[None]:
    """`reading`, for a file that the whole run needs."""
    with reading(path.name, damaged, InputError):
        if not path.exists():
            raise InputError(f"{path} does not exist. Correct the path.")
        yield


def check_archive(archive: zipfile.ZipFile, size: Limit) -> None:
    """Check a zip file's stated sizes. That is enough, as Python unpacks no more than a member's header states."""
    limits.ARCHIVE_FILES.check(len(archive.infolist()))
    size.check(sum(member.file_size for member in archive.infolist()))


@contextmanager
def open_bytes(path: Path, bounds: Bounds) -> Iterator[Metered]:
    """The unpacked text, in UTF-8 whatever it was saved in.

    A file whose start suggests that it may be too large is first counted, with nothing kept.
    """
    if (bounds.size or bounds.rows) and _may_exceed(path, bounds):
        with unpacked(path) as (stream, _):
            Metered(as_utf8(stream), bounds).skip(MB)
    with unpacked(path) as (stream, _):
        yield Metered(as_utf8(stream), bounds)


@contextmanager
def open_text(path: Path, bounds: Bounds) -> Iterator[TextIO]:
    """`open_bytes` as text, with its line ends as they are."""
    with open_bytes(path, bounds) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:  # type: ignore[type-var]
        yield text


def _may_exceed(path: Path, bounds: Bounds) -> bool:
    with unpacked(path) as (stream, size):
        if size is not None and bounds.size:
            bounds.size.check(size)
        start: io.BufferedIOBase = io.BytesIO(stream.read(_SAMPLE_BYTES))
    if size is None:  # gzip states a size only up to 4 GB, and only if the file is whole
        with path.open("rb") as packed:
            size = path.stat().st_size
            start = gzip.GzipFile(fileobj=io.BytesIO(packed.read(_SAMPLE_BYTES)))
    sample = Metered(start, Bounds())
    with start, suppress(EOFError):
        sample.skip(_SAMPLE_BYTES // 4)
    scale = _MARGIN * max(size / _SAMPLE_BYTES, 1)
    return any(not limit.allows(found) for limit, found in bounds.applied(sample.size * scale, sample.lines * scale))


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[IO[bytes] | io.BufferedIOBase, int | None]]:
    """The content, and its size where that is known."""
    with ExitStack() as stack:
        if path.suffix.lower() == ".gz":
            yield stack.enter_context(gzip.open(path)), None
        elif path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            files = [each for each in archive.infolist() if not (each.is_dir() or each.filename.startswith("__MACOSX"))]
            if len(files) != 1:
                raise FileFault(f"holds {len(files):,} files. Unpack it and name the file itself.")
            yield stack.enter_context(archive.open(files[0])), files[0].file_size
        else:
            yield stack.enter_context(path.open("rb")), path.stat().st_size
