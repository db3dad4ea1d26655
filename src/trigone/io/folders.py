"""Keys to cache files and folders by, and cached listings, so that thousands of images list their folder once."""

import time
from bisect import bisect_left, bisect_right
from functools import lru_cache
from pathlib import Path

_SETTLED_NS = 2_000_000_000  # the coarsest clock of any file system, FAT's


def file_version(path: Path) -> tuple[int, int, int, int]:
    """A key to cache by, which changes when the file is written or another takes its name.

    Size and time alone do not: exports of one size that came out of one archive share both.
    """
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns


def folder_version(folder: Path) -> tuple[int, int, int]:
    """A key to cache by, which changes when a file is added, removed or renamed.

    A folder that has only just changed may change again within one tick of its clock, so its key is new each time.
    """
    status = folder.stat()
    now = time.time_ns()
    return status.st_ino, status.st_mtime_ns, now if abs(now - status.st_mtime_ns) < _SETTLED_NS else 0


def files_starting(folder: Path, start: str) -> list[Path]:
    """The sorted entries of a folder whose names start with `start`."""
    names = _names(folder, folder_version(folder))
    first, last = (side(names, start, key=lambda name: name[: len(start)]) for side in (bisect_left, bisect_right))
    return [folder / name for name in names[first:last]]


@lru_cache(maxsize=16)
def _names(folder: Path, version: object) -> tuple[str, ...]:
    return tuple(sorted(path.name for path in folder.iterdir()))
