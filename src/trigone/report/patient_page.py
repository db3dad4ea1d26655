"""One patient's prediction, on one page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from trigone import __version__
from trigone.core.records import StudyDescription
from trigone.io.atomic import write_text
from trigone.render.document import template
from trigone.render.formatting import fixed
from trigone.render.gallery import thumbnail_of
from trigone.report.figures.survival import time_ticks
from trigone.risk.models.calibration import Calibration
from trigone.risk.models.fitted import Fitted
from trigone.risk.models.frozen import FrozenConfig

_MOST_PICTURES, _MOST_REASONS = 2, 6
_PLOT = 300, 150  # in the picture's own units


@dataclass(frozen=True)
class Case:
    patient: str
    risk: float
    group: str
    flags: Sequence[str]
    contributions: pd.Series  # to the risk, by input
    pictures: Sequence[Path]


def write_patient_page(folder: Path, case: Case, fitted: Fitted, config: FrozenConfig, about: StudyDescription) -> str:
    """Returns the file's name: the patient's, as far as a file system allows."""
    calibration, risks = fitted.calibration, np.array([case.risk, 0.0])
    horizons: Sequence[float | None] = calibration.horizons if config.timed else [None]
    chances = [(h, *map(_percent, calibration.probability(risks, h))) for h in horizons]
    reasons = case.contributions.sort_values(key=abs, ascending=False).head(_MOST_REASONS)
    page = template("patient.html").render(
        case=case,
        config=config,
        method=fitted.model.settings.title,
        risk=fixed(case.risk, 2),
        chances=chances,
        reasons=[(name, fixed(value, 2)) for name, value in reasons.items()],
        plot=_plot(calibration, risks, config.competing) if config.timed else None,
        pictures=[thumbnail_of(path, 1100) for path in case.pictures[:_MOST_PICTURES]],
        simulated=about.simulated,
        version=__version__,
    )
    stem = re.sub(r"[^\w-]", "_", case.patient)[:100]
    name = next(n for i in count(1) if not (folder / (n := f"{stem}{f'_{i}' * (i > 1)}.html")).exists())
    write_text(folder / name, page)
    return name


def _percent(chance: float) -> str:
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def _plot(calibration: Calibration, risks: np.ndarray, competing: bool) -> dict:
    """The curves of the patient and of the average training patient, up to the last horizon that is supported."""
    months, (width, height) = np.array(calibration.months), _PLOT
    end = max(calibration.horizons, default=months[-1]) or 1.0
    chance = calibration.curves(risks)[months <= end]
    up = chance if competing else 1 - chance
    x = months[months <= end] / end * width
    return {
        "lines": [" ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, height * (1 - y), strict=True)) for y in up.T],
        "ticks": [(tick / end * width, f"{tick:g}") for tick in time_ticks(end, 6)],
        "label": "Cumulative incidence" if competing else "Event-free probability",
    }
