"""Simulated cohorts in which only the layout or the texture of the tumour sets the hazard."""

import math
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.bag import FeatureBag
from trigone.core.tissue import CLASSES
from trigone.core.tissue_map import TissueMap

_NESTS = 12
STRIDE_UM = 64.0


def nests_map(random: np.random.Generator, invasion: float, side: int = 64) -> tuple[Integers, Mask]:
    """A section as indices into `CLASSES`, and where its tumour meets muscle.

    Every section has the same nests of tumour, and `invasion` is the proportion of them that lie in the muscle.
    """
    y, x = np.mgrid[:side, :side] / (side - 1) * 2 - 1
    angle = random.uniform(0, 2 * np.pi)
    depth = x * np.cos(angle) + y * np.sin(angle) - random.uniform(-0.25, 0.25)
    labels = np.where(depth > 0, CLASSES.index("muscle"), CLASSES.index("stroma")).astype(np.uint8)
    invading = np.zeros(labels.shape, np.uint8)
    free = x**2 + y**2 < 0.72
    for in_muscle in np.arange(_NESTS) < round(invasion * _NESTS):
        room = np.argwhere(free & (depth > 0.12 if in_muscle else depth < -0.12))
        if len(room):
            row, column = room[random.integers(len(room))].tolist()
            cv2.circle(labels, (column, row), max(side // 32, 1), CLASSES.index("tumour"), -1)
            radius = max(side // 16, 2) if in_muscle else 0
            cv2.circle(invading, (column, row), radius, int(in_muscle), -1)
            free &= np.hypot(x - x[row, column], y - y[row, column]) > 0.17
    labels[x**2 + y**2 > 1] = CLASSES.index("empty")
    return labels, invading > 0


def as_tissue_map(labels: Integers) -> TissueMap:
    planes = np.equal.outer(range(len(CLASSES)), labels).astype(np.float32)
    return TissueMap(planes, CLASSES, STRIDE_UM, STRIDE_UM, "simulated", "nothing: the map is planted")


def survival_table(level: Floats, random: np.random.Generator, log_hazard_per_sd: float = 2.0) -> pd.DataFrame:
    """Patients whose hazard follows `level`, with an age that does not matter."""
    death = random.exponential(40 / np.exp(log_hazard_per_sd * (level - level.mean()) / level.std()))
    last_visit = random.uniform(60, 140, len(level))
    return pd.DataFrame(
        {
            "patient": [f"P{number:03d}" for number in range(1, len(level) + 1)],
            "age": random.normal(68, 9, len(level)).round(),
            "months": np.ceil(np.minimum(death, last_visit) * 100) / 100,
            "died": (death <= last_visit).astype(int),
        }
    )


def write_settings(folder: Path, sections: str, *, seed: int = 0) -> None:
    """`study.toml` for a `survival_table` in clinical.csv, followed by `sections`."""
    (folder / "study.toml").write_text(
        f'seed = {seed}\nsimulated = true\n\n[clinical]\ntable = "clinical.csv"\npatient = "patient"\n'
        f'adjust = ["age"]\n\n[endpoints.os]\ntime = "months"\nunit = "months"\nevent = "died"\n\n{sections}',
        encoding="utf-8",
    )


def texture_bag(
    random: np.random.Generator, share: float, patches: int = 64, features: int = 32
) -> tuple[FeatureBag, Mask]:
    """A slide's patch features, and which patches have the aggressive texture: a proportion `share`, lying together.

    The texture shifts four features. Every slide also has a shift of its own in all of them, as from its stain.
    """
    side = math.ceil(math.sqrt(patches))
    xy = np.stack(np.divmod(np.arange(patches), side)[::-1], axis=1).astype(float)
    planted = np.argsort(np.argsort(np.hypot(*(xy - random.uniform(0, side, 2)).T))) < round(share * patches)
    values = random.normal(size=(patches, features)) + random.normal(0, 0.2, features)
    values[planted, :4] += 2
    return FeatureBag(values.astype(np.float32), xy * 512, 512.0, "simulated"), planted
