"""Folds of patients, and the one loop over them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

FOLDS = 5


def stratified_folds(strata: np.ndarray, seed: int, count: int = FOLDS) -> np.ndarray:
    """Each patient's fold, from 0, with every stratum (such as events and non-events) dealt out evenly."""
    order = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
    return np.argsort(order) % count


def splits(folds: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Each fold, with masks of the patients to train on and of those held out."""
    for fold in np.unique(folds):
        yield fold, folds != fold, folds == fold
