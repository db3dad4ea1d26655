"""How well a tissue model classifies tiles that it was not trained on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.errors import InputError
from trigone.stats.discrimination import auc

_DRAWS = 500


@dataclass(frozen=True)
class Scores:
    """A tissue model's scores on labelled tiles. With repeated cross-validation, each figure is the mean."""

    classes: pd.DataFrame  # by class: tiles, groups, auc, low, high, recall
    confusion: pd.DataFrame  # tiles, with true classes as rows and predicted ones as columns
    balanced_accuracies: tuple[float, ...]  # one for each repeat

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean(self.balanced_accuracies))


def folds_of(labels: Integers, groups: Integers, folds: int, seed: int) -> list[Mask]:
    """Each fold's held-out tiles. No group is divided, and classes are spread as evenly as that allows."""
    count = len(np.unique(groups))
    if count < folds or np.bincount(labels).max() < folds:
        raise InputError(f"{folds} folds need as many slides or patients, and there are {count}. Ask for fewer.")
    splitter = StratifiedKFold if count == len(groups) else StratifiedGroupKFold
    with warnings.catch_warnings(action="ignore"):  # that a class has fewer tiles than folds, which the card shows
        splits = list(splitter(folds, shuffle=True, random_state=seed).split(labels, labels, groups))
    return [np.isin(np.arange(len(labels)), rows) for _, rows in splits if len(rows)]


def hold_out(labels: Integers, groups: Integers, seed: int) -> Mask:
    """Hold out about a fifth of the groups, with as many classes as possible while training keeps every class."""
    folds = min(5, len(np.unique(groups)), int(np.bincount(labels).max()))
    candidates = folds_of(labels, groups, folds, seed) if folds > 1 else []
    possible = [held for held in candidates if set(labels[~held]) == set(labels)]
    return max(possible, key=lambda held: len(set(labels[held])), default=np.zeros(len(labels), bool))


def score(repeats: Sequence[Floats], labels: Integers, groups: Integers, classes: Sequence[str], seed: int) -> Scores:
    """Score each class against the rest. `repeats` holds, for each repeat, the tiles' probabilities for `classes`."""
    count = len(classes)
    confusions = np.array([np.bincount(labels * count + each.argmax(1), minlength=count**2) for each in repeats])
    confusions = confusions.reshape(-1, count, count)
    present = np.unique(labels)
    recalls = confusions[:, present, present] / np.bincount(labels)[present]
    rows = {
        classes[index]: (
            int((labels == index).sum()),
            len(np.unique(groups[labels == index])),
            *np.mean([_auc(labels == index, each[:, index], groups, seed) for each in repeats], axis=0),
            recall,
        )
        for index, recall in zip(present, recalls.mean(0), strict=True)
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["tiles", "groups", "auc", "low", "high", "recall"])
    confusion = pd.DataFrame(confusions.mean(0), list(classes), list(classes)).iloc[present]
    return Scores(table, confusion, tuple(recalls.mean(1).tolist()))


def _auc(positive: Mask, probability: Floats, groups: Integers, seed: int) -> tuple[float, float, float]:
    """The AUC and its 95% CI, which spans both the CI over tiles and a bootstrap CI over groups.

    The bootstrap is needed because the tiles of one slide are correlated.
    """
    result = auc(positive, probability)
    names, group = np.unique(groups, return_inverse=True)
    if len(names) == len(groups) or np.isnan(result.estimate):
        return result.estimate, result.low, result.high
    rank = np.unique(probability, return_inverse=True)[1]
    areas = []
    for counts in np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), _DRAWS):
        cases, controls = (np.bincount(rank, counts[group] * who) for who in (positive, ~positive))
        if pairs := cases.sum() * controls.sum():
            areas.append(cases @ (np.cumsum(controls) - controls / 2) / pairs)
    low, high = np.quantile(areas, (0.025, 0.975))
    return result.estimate, min(low, result.low), max(high, result.high)
