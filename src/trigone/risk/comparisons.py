"""A marker's values compared between two sets of patients: by a yes/no endpoint, or by a grouping."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trigone import stats
from trigone.risk.effects import Scale
from trigone.risk.patients import cells
from trigone.stats.estimate import NAN, Estimate, not_estimable, too_few

Sides = dict[str, np.ndarray]
"""Two masks of patients by name: a group, and those that it is set against."""


def contrasts(grouping: pd.Series) -> Iterator[Sides]:
    """The second level against the first; with more than two, each level against the rest."""
    masks = {str(level): (grouping == level).to_numpy() for level in grouping.cat.categories}
    if len(masks) == 2:
        yield dict(reversed(masks.items()))
    elif len(masks) > 2:
        yield from ({level: rows, f"not {level}": grouping.notna().to_numpy() & ~rows} for level, rows in masks.items())


def compare(values: np.ndarray, sides: Sides, scale: Scale, minimum: int) -> dict:
    """Wilcoxon with medians and the Hodges-Lehmann shift; for a two-valued marker, Fisher with shares and odds."""
    samples = [values[rows & ~np.isnan(values)] for rows in sides.values()]
    row: dict = {}
    for prefix, name, sample in zip(("group", "versus"), sides, samples, strict=True):
        binary = scale.upper is not None
        centre = stats.proportion(int((sample == scale.upper).sum()), len(sample)) if binary else stats.median(sample)
        row |= {prefix: name, f"{prefix}_n": len(sample), **cells(centre, "centre", f"{prefix}_")}
    if (smaller := min(map(len, samples))) < minimum:
        result = Estimate(note=too_few(smaller, "patients in one group"))
    else:
        result = stats.wilcoxon(*samples) if scale.upper is None else _odds(samples, scale.upper)
    names = ("Wilcoxon", "median", "Hodges-Lehmann shift") if scale.upper is None else ("Fisher", "share", "odds ratio")
    described = dict(zip(("test", "centre", "measure"), names, strict=True))
    return {**row, **described, **cells(result), "p": result.p, "fdr": NAN, "note": result.note}


def _odds(samples: list[np.ndarray], upper: float) -> Estimate:
    test = stats.fisher([[(sample == upper).sum(), (sample != upper).sum()] for sample in samples])
    if test.note or test.counts.all():
        return test.odds_ratio
    return Estimate(p=test.p, note=not_estimable("a cell of the table is empty"))
