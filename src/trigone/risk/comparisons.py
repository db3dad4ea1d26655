"""Comparison of a marker's values between two groups of patients, defined by a binary endpoint or a grouping."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trigone import stats
from trigone.risk.effects import Scale
from trigone.risk.patients import estimate_columns
from trigone.stats.estimate import NAN, Estimate, not_estimable, too_few

Sides = dict[str, np.ndarray]
"""Two masks of patients by name: a group, and the group with which it is compared."""


def contrasts(grouping: pd.Series) -> Iterator[Sides]:
    """Yield the second level against the first. With more than two levels, yield each level against the rest."""
    masks = {str(level): (grouping == level).to_numpy() for level in grouping.cat.categories}
    if len(masks) == 2:
        yield dict(reversed(masks.items()))
    elif len(masks) > 2:
        known = grouping.notna().to_numpy()
        for level, rows in masks.items():
            yield {level: rows, f"not {level}": known & ~rows}


def compare(values: np.ndarray, sides: Sides, scale: Scale, minimum: int) -> dict:
    """Compare a marker between two groups, and return one row of a table.

    A continuous marker gets the Wilcoxon test, medians and the median difference. A marker with two values gets
    Fisher's test, proportions and the odds ratio.
    """
    samples = [values[rows & ~np.isnan(values)] for rows in sides.values()]
    row: dict = {}
    for prefix, name, sample in zip(("group", "versus"), sides, samples, strict=True):
        binary = scale.upper is not None
        centre = stats.proportion(int((sample == scale.upper).sum()), len(sample)) if binary else stats.median(sample)
        row |= {prefix: name, f"{prefix}_n": len(sample), **estimate_columns(centre, "centre", f"{prefix}_")}
    smaller = min(map(len, samples))
    if smaller < minimum:
        result = Estimate(note=too_few(smaller, "patients in one group"))
    else:
        result = stats.wilcoxon(*samples) if scale.upper is None else _odds_ratio(samples, scale.upper)
    names = ("Wilcoxon", "median", "Hodges-Lehmann shift") if scale.upper is None else ("Fisher", "share", "odds ratio")
    described = dict(zip(("test", "centre", "measure"), names, strict=True))
    return {**row, **described, **estimate_columns(result), "p": result.p, "fdr": NAN, "note": result.note}


def _odds_ratio(samples: list[np.ndarray], upper: float) -> Estimate:
    test = stats.fisher([[(sample == upper).sum(), (sample != upper).sum()] for sample in samples])
    if test.note or test.counts.all():
        return test.odds_ratio
    return Estimate(p=test.p, note=not_estimable("a cell of the table is empty"))
