"""Storing what is fitted to a cohort as named arrays and a few values. The format, safetensors, can run no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from trigone.core.errors import ModelError, cause

FORMAT = 1


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], **about: Any) -> None:
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    path.write_bytes(save(packed, {"trigone": json.dumps({"format": FORMAT, **about})}))


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()["trigone"])
            names = file.keys()
            if about.pop("format") > FORMAT:
                raise ModelError(f"A later Trigone wrote {path.name}. Upgrade Trigone.")
            return {name: file.get_tensor(name) for name in names}, about
    except (SafetensorError, OSError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{path.name} is missing or damaged ({cause(error)}). Restore it from a copy.") from error
