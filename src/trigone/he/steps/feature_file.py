"""Checking a feature file made elsewhere, and drawing where its patches lie."""

from pathlib import Path
from typing import Any

import numpy as np

from trigone.core.layout import OVERVIEW
from trigone.core.overlay import Overlay
from trigone.core.progress import Progress
from trigone.io.feature_files import read_bag
from trigone.render.overlay import draw_overlay


def measure_bag(*, out: Path, progress: Progress, path: Path, mpp: float | None) -> dict[str, Any]:
    bag = read_bag(path, mpp=mpp)
    lengths = Overlay.of_squares("feature length", bag.xy_um, bag.patch_um, np.linalg.norm(bag.features, axis=1))
    draw_overlay(lengths, None).save(out / OVERVIEW, compress_level=3)
    return {"quality": {"patches": len(bag.features)}, "flags": [], "model": "", "trained_on": ""}


def check_bag(*, progress: Progress, path: Path, mpp: float | None) -> None:
    read_bag(path, mpp=mpp)
