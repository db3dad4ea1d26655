"""A file that lies on disk or inside a zip file."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

from trigone.core.faults import unsupported
from trigone.io.folders import file_version

_last_unzipped: dict["Member", IO[bytes]] = {}


@dataclass(frozen=True)
class Member:
    path: Path
    inside: str  # its name in the zip file at `path`, or ""
    size: int
    version: object = field(repr=False)  # so that a change to the file invalidates the caches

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
        kept = _last_unzipped.pop(self, None)
        if kept is None:
            kept = _unzipped(archive_of(self), self.inside)
        try:
            yield kept
        except BaseException:
            kept.close()
            raise
        while _last_unzipped:
            _last_unzipped.popitem()[1].close()
        _last_unzipped[self] = kept


def _unzipped(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    advice = "Unpack it, and give the files themselves."
    if archive.getinfo(name).flag_bits & 1:
        raise unsupported("a password", advice)
    try:
        return archive.open(name)
    except NotImplementedError as error:  # such as Deflate64, which Windows uses for large files
        raise unsupported("a kind of zip compression", advice) from error


def on_disk(path: Path) -> Member:
    return Member(path, "", path.stat().st_size, file_version(path))


def archive_of(member: Member) -> zipfile.ZipFile:
    """The zip file that a member is, or is in. Opening one reads its whole table of contents, so the latest is kept."""
    return _archive(member.path, member.version)


@lru_cache(maxsize=1)
def _archive(path: Path, version: object) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def in_zip(path: Path) -> list[Member]:
    """The zip file's MCD and TXT files at any depth, without hidden ones."""
    whole = on_disk(path)
    members = (Member(path, each.filename, each.file_size, whole.version) for each in archive_of(whole).infolist())
    return [each for each in members if each.suffix in (".mcd", ".txt") and not each.file.name.startswith(".")]
