"""Checking a tissue map's file. This is separate from measuring, so that the workers of `check` import little."""

from functools import cache
from pathlib import Path

from trigone.core.progress import Progress
from trigone.he.composition import unmeasurable
from trigone.io.tissue_map import read_tissue_map

_unmeasurable = cache(unmeasurable)


def check_map(*, progress: Progress, path: Path, stride_um: float | None) -> list[str]:
    """Return notes on the map, or raise the error that reading it would raise."""
    missing = _unmeasurable(read_tissue_map(path, stride_um=stride_um).classes)
    return [f"are tissue maps that lack a class, so {', '.join(missing)} will be missing"] if missing else []
