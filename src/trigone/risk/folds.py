"""Stratified cross-validation folds, and the loop over them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

FOLDS = 5


def stratified_folds(strata: np.ndarray, seed: int, count: int = FOLDS) -> np.ndarray:
    """Return each patient's fold, from 0. Each stratum, such as the patients with an event, is spread evenly."""
    order = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
    return np.argsort(order) % count


def splits(folds: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Yield each fold's name, with masks of the training patients and the held-out patients."""
    for fold in np.unique(folds):
        yield fold, folds != fold, folds == fold
