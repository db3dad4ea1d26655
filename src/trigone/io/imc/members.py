"""A file that lies on disk or inside a zip file."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

_last_unzipped: dict["Member", IO[bytes]] = {}


@dataclass(frozen=True)
class Member:
    path: Path
    inside: str  # its name in the zip file at `path`, or ""
    size: int
    modified_ns: int = field(repr=False)  # so that nothing remembered outlives a change

    @property
    def file(self) -> PurePosixPath:
        return PurePosixPath(PurePosixPath(self.inside).name or self.path.name)

    @property
    def suffix(self) -> str:
        return self.file.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A stream at any position. Seeking in a zip file unpacks all before, so its latest stream is kept open."""
        if not self.inside:
            with self.path.open("rb") as stream:
                yield stream
            return
        if (kept := _last_unzipped.pop(self, None)) is None:
            with zipfile.ZipFile(self.path) as archive:
                kept = archive.open(self.inside)
        try:
            yield kept
        except BaseException:
            kept.close()
            raise
        while _last_unzipped:
            _last_unzipped.popitem()[1].close()
        _last_unzipped[self] = kept


def on_disk(path: Path) -> Member:
    status = path.stat()
    return Member(path, "", status.st_size, status.st_mtime_ns)


def in_zip(path: Path) -> list[Member]:
    """The zip file's MCD and TXT files at any depth, without hidden ones."""
    modified = path.stat().st_mtime_ns
    with zipfile.ZipFile(path) as archive:
        members = [Member(path, each.filename, each.file_size, modified) for each in archive.infolist()]
    return [each for each in members if each.suffix in (".mcd", ".txt") and not each.file.name.startswith(".")]
