"""The design of a comparison between two groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats
from trigone.core.text import listed
from trigone.stats.design import covariate, observed
from trigone.stats.estimate import not_estimable, too_few

LEAST_GROUP = 3


@dataclass(frozen=True)
class Design:
    """`matrix` has a row for each sample, and the group as its last column. `note` says why it cannot be used."""

    matrix: Floats
    adjusted: tuple[str, ...] = ()  # the covariates that add anything
    note: str = ""


def shortage(high: np.ndarray) -> str:
    """Why two groups are too small to compare, if they are."""
    smaller = min(int(high.sum()), int((~high).sum()))
    return too_few(smaller, "patients in one group") if smaller < LEAST_GROUP else ""


def design_of(high: np.ndarray, covariates: pd.DataFrame) -> Design:
    """An intercept, the terms of complete `covariates` that the earlier ones do not determine, and `high`."""
    matrix, adjusted = np.ones((len(high), 1)), dict[str, None]()
    if note := shortage(high):
        return Design(matrix, note=note)
    for name in covariates:
        variable, values = observed(name, *covariate(covariates, name))
        for term in variable.rows(values).astype(float):
            if _adds(matrix, term):
                matrix = np.c_[matrix, term if variable.levels else (term - term.mean()) / term.std()]
                adjusted[name] = None
    if not _adds(matrix, high.astype(float)):
        note = not_estimable(f"the groups cannot be told apart from {listed(adjusted)}")
    elif len(high) < matrix.shape[1] + 3:
        note = too_few(len(high), f"patients for {matrix.shape[1] + 1} terms")
    return Design(np.c_[matrix, high], tuple(adjusted), note)


def _adds(matrix: Floats, term: Floats) -> bool:
    left = term - matrix @ np.linalg.lstsq(matrix, term)[0]
    return bool(np.linalg.norm(left) > 1e-9 * np.linalg.norm(term))
