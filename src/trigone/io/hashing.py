"""Hashing a file's content."""

from pathlib import Path

import xxhash

from trigone.core.errors import ImageError, cause
from trigone.core.faults import may_be_damage
from trigone.core.progress import Progress, silent


def hash_file(*, path: Path, progress: Progress = silent) -> str:
    hasher = xxhash.xxh3_128()
    try:
        with path.open("rb") as stream:
            while piece := stream.read(1 << 22):
                hasher.update(piece)
                progress("Hashing", stream.tell(), -1)
    except OSError as error:
        if not may_be_damage(error):
            raise
        raise ImageError(f"{path.name} cannot be read ({cause(error)}).") from error
    return hasher.hexdigest()
