"""Files' content as short digests. A file is hashed once, and again whenever it may have been replaced."""

import contextlib
import json
import os
from pathlib import Path

from trigone.core.errors import ImageError
from trigone.io.folders import file_version
from trigone.io.hashing import hash_file

DIGESTS = ".digests.jsonl"
Stamp = tuple[str, int, int, int, int]  # the path, and then its `file_version`


class Digests:
    """The digests remembered in `folder`. Paths are kept relative to it, so they survive a move of the study.

    A run trusts a digest only for the very file that was hashed. `status` and `check` read no slide, and so are not
    `writable`; they also accept a copy: a new file with the path, size and time of a known one.
    """

    def __init__(self, folder: Path, *, writable: bool) -> None:
        self._folder, self._file, self._writable = folder, folder / DIGESTS, writable
        self._known: dict[tuple, str] = {}
        self._names: dict[Path, str] = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else []:
            with contextlib.suppress(ValueError):  # a killed run may leave half a line
                *stamp, digest = json.loads(line)  # releases before 0.5 stored only the path, size and time
                self._known[tuple(stamp)] = digest
        self._of_copies = {} if writable else {stamp[:3]: digest for stamp, digest in self._known.items()}
        self._hashed_files = {stamp[1:4] for stamp in self._known}

    def stamp(self, path: Path) -> Stamp:
        try:
            version = file_version(path)
        except OSError as error:
            raise ImageError(f"{path.name} cannot be read ({error.strerror}). Correct its path.") from error
        if path not in self._names:
            same_drive = path.absolute().drive == self._folder.absolute().drive
            self._names[path] = os.path.relpath(path, self._folder) if same_drive else str(path)
        return self._names[path], *version

    def known(self, path: Path) -> str | None:
        return self._remembered(self.stamp(path))

    def of(self, path: Path) -> str:
        """The file's digest, hashed here and now if it is not known."""
        stamp = self.stamp(path)
        if not (digest := self._remembered(stamp)):
            digest = hash_file(path=path)
            self.remember(stamp, digest)
        return digest

    def remember(self, stamp: Stamp, digest: str) -> None:
        self._known[stamp] = digest
        if self._writable:
            with self._file.open("a", encoding="utf-8") as stream:
                stream.write("\n" + json.dumps([*stamp, digest]))

    def _remembered(self, stamp: Stamp) -> str | None:
        if stamp in self._known:
            return self._known[stamp]
        return None if stamp[1:4] in self._hashed_files else self._of_copies.get(stamp[:3])
