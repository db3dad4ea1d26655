"""Files' content as short digests. A file is hashed once, then remembered by its path, size and time."""

import contextlib
import json
import os
from pathlib import Path

from trigone.core.errors import ImageError
from trigone.io.hashing import hash_file

Stamp = tuple[str, int, int]


class Digests:
    """The digests remembered in `folder`. Paths are kept relative to it, so they survive a move of the study."""

    def __init__(self, folder: Path, *, writable: bool) -> None:
        self._folder, self._file, self._writable = folder, folder / ".digests.jsonl", writable
        self._known: dict[Stamp, str] = {}
        self._names: dict[Path, str] = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else []:
            with contextlib.suppress(ValueError):  # a killed run may leave half a line
                name, size, modified_ns, digest = json.loads(line)
                self._known[name, size, modified_ns] = digest

    def stamp(self, path: Path) -> Stamp:
        try:
            status = path.stat()
        except OSError as error:
            raise ImageError(f"{path.name} cannot be read ({error.strerror}). Correct its path.") from error
        if path not in self._names:
            same_drive = path.absolute().drive == self._folder.absolute().drive
            self._names[path] = os.path.relpath(path, self._folder) if same_drive else str(path)
        return self._names[path], status.st_size, status.st_mtime_ns

    def known(self, path: Path) -> str | None:
        return self._known.get(self.stamp(path))

    def of(self, path: Path) -> str:
        """The file's digest, hashed here and now if it is not known."""
        if (stamp := self.stamp(path)) not in self._known:
            self.remember(stamp, hash_file(path=path))
        return self._known[stamp]

    def remember(self, stamp: Stamp, digest: str) -> None:
        self._known[stamp] = digest
        if self._writable:
            with self._file.open("a", encoding="utf-8") as stream:
                stream.write("\n" + json.dumps([*stamp, digest]))
