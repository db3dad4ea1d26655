"""The hidden files beside a step's results, which record what it wrote or why it failed."""

import json
import re
from pathlib import Path
from typing import Any

FORMAT = 1
_HIDDEN = re.compile(r"\.(.+?)(\.failed\.json|\.json|\.draft\.\w+)")


def manifest_path(folder: Path, step: str) -> Path:
    return folder / f".{step}.json"


def failure_path(folder: Path, step: str) -> Path:
    return folder / f".{step}.failed.json"


def read_record(path: Path) -> dict[str, Any]:
    """A manifest or the record of a failure. It is empty if the file is absent, damaged or not Trigone's."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("format") == FORMAT else {}


def recorded_outputs(folder: Path, step: str) -> dict[Path, int]:
    """The size that each of a step's files had when it was written. A path that leads out of `folder` is ignored."""
    outputs = read_record(manifest_path(folder, step)).get("outputs", {})
    inside = [name for name in outputs if not Path(name).anchor and ".." not in Path(name).parts]
    return {folder / name: outputs[name] for name in inside}


def steps_in(folder: Path) -> set[str]:
    """The names of the steps that may have left a manifest, a failure or a draft in `folder`."""
    names = [path.name for path in folder.glob(".*")]
    return {found[1] for found in map(_HIDDEN.fullmatch, names) if found}


def size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return None
