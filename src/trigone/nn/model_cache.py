"""A worker keeps its last tissue model, and its last encoder, from slide to slide."""

from pkgutil import resolve_name
from typing import Any

from trigone.core.progress import Progress
from trigone.io.folders import file_version
from trigone.nn.stored import StoredNetwork

_kept: dict[str, tuple[object, Any]] = {}


def loaded_once(loader: str, stored: StoredNetwork, device: str, task: str, progress: Progress) -> Any:
    """`loader(stored, device)`, cached. The loader is named as text, so that importing torch is part of the `task`."""
    progress(task, 0, 1)
    identity = stored, device, file_version(stored.weights)
    if loader not in _kept or _kept[loader][0] != identity:
        _kept.pop(loader, None)  # two large networks may not fit at once
        _kept[loader] = identity, resolve_name(loader)(stored, device)
    progress(task, 1, 1)
    return _kept[loader][1]
