"""Cached folder listings, so that a folder of thousands of images is listed once and not once per image."""

import time
from bisect import bisect_left, bisect_right
from functools import lru_cache
from pathlib import Path

_SETTLED_NS = 2_000_000_000  # the coarsest clock of any file system, FAT's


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
