"""The files in which finished fits are kept. They only save time, so a damaged one counts as absent."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from trigone.io.atomic import replacing
from trigone.risk.models.kind import Arrays


def write_kept(path: Path, record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    text, arrays = json.dumps(record), contiguous(arrays)
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, {"record": text, "checksum": _checksum(text, arrays)}))


def read_kept(path: Path) -> tuple[dict[str, Any], Arrays] | None:
    """Return the record and the arrays, or None if the file is absent or damaged. Release 0.3.0 wrote no checksum."""
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        text = metadata["record"]
        record = json.loads(text)
    except (FileNotFoundError, SafetensorError, KeyError, ValueError):
        return None
    if "checksum" in metadata and metadata["checksum"] != _checksum(text, arrays):
        return None
    return record, arrays


def contiguous(arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Make the arrays C-contiguous, because safetensors writes an array's memory as it is laid out."""
    return {name: np.asarray(values, order="C") for name, values in arrays.items()}


def _checksum(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    hasher = xxhash.xxh3_64(text.encode())
    for name in sorted(arrays):
        hasher.update(name.encode())
        hasher.update(arrays[name].tobytes())
    return hasher.hexdigest()
