"""Tuning a learner by random search, and choosing learners and feature sets by nested cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np
import pandas as pd

from trigone.core.progress import Progress
from trigone.risk.folds import splits, stratified_folds
from trigone.risk.kinds.ensemble.learner import Learner, Sample, Setting
from trigone.risk.kinds.ensemble.logistic import Logistic
from trigone.risk.kinds.ensemble.neighbours import Neighbours
from trigone.risk.kinds.ensemble.svm import LinearSvm, Svm
from trigone.risk.kinds.ensemble.trees import Forest, Tree

SEARCHED: dict[str, Learner] = {
    "decision tree": Tree(),
    "random forest": Forest(),
    "SVM": Svm(),
    "logistic regression": Logistic(),
    "nearest neighbours": Neighbours(),
}
LEARNERS = SEARCHED | {"linear SVM": LinearSvm()}
OUTER_FOLDS, INNER_FOLDS, MEMBERS = 2, 5, 4
NEAR_TIE = 0.01  # in mean AUC


@dataclass(frozen=True)
class Data:
    """Patients' values, with NaN where missing. Patients with weight 0 are scored, but not fitted or evaluated."""

    x: np.ndarray
    event: np.ndarray
    weight: np.ndarray

    def where(self, rows: np.ndarray) -> Self:
        return type(self)(self.x[rows], self.event[rows], self.weight[rows])

    def parts(self, count: int, seed: int) -> list["Part"]:
        """Return a `Part` for each stratified fold. Fewer folds are used if needed to give each both outcomes."""
        strata = np.where(self.weight > 0, self.event, 2)
        folds = stratified_folds(strata, seed, min(count, *np.bincount(strata)[:2]))
        return [Part(self, rest) for _, rest, _ in splits(folds)]


class Part:
    """`data` split into training and held-out patients, standardised and mean-imputed by the training patients."""

    def __init__(self, data: Data, training: np.ndarray) -> None:
        self.data = data
        self.training = training
        self.held = ~training
        own = np.ma.masked_invalid(data.x[training])
        centre, spread = own.mean(axis=0).filled(0), own.std(axis=0).filled(0)
        self.x = np.nan_to_num((data.x - centre) / np.where(spread > 1e-9, spread, np.inf))
        known = np.flatnonzero(training & (data.weight > 0))
        # Rows are sorted by value, so that the order of stored rows does not reveal the patients' identifiers.
        self._known = known[np.argsort(self.x[known].sum(axis=1), kind="stable")]

    def sample(self, columns: np.ndarray) -> Sample:
        return Sample(self.x[np.ix_(self._known, columns)], self.data.event[self._known], self.data.weight[self._known])

    def areas(self, scores: np.ndarray) -> np.ndarray:
        """The weighted AUC of each row of `scores`, which has a column for each patient held out."""
        event, weight = self.data.event[self.held], self.data.weight[self.held]
        cases, controls = (weight[side] / weight[side].sum() for side in (event, ~event))
        return (np.sign(scores[:, event, None] - scores[:, None, ~event]) @ controls @ cases + 1) / 2


@dataclass(frozen=True)
class Candidate:
    """A learner on some columns, with the settings to try."""

    learner: Learner
    columns: np.ndarray
    settings: Sequence[Setting]
    seed: int

    @classmethod
    def drawn(cls, learner: str, columns: np.ndarray, draws: int, seed: int) -> Self:
        random = np.random.default_rng(seed)
        return cls(
            LEARNERS[learner], columns, [LEARNERS[learner].draw(random, len(columns)) for _ in range(draws)], seed
        )

    def only(self, place: int) -> Self:
        return type(self)(self.learner, self.columns, [self.settings[place]], self.seed)

    def scores(self, part: Part, rows: np.ndarray) -> np.ndarray:
        """Fit every setting to the part's training patients, and return the scores of `rows`."""
        arrays = self.learner.fit(self.settings, part.sample(self.columns), self.seed)
        return self.learner.scores(self.settings, arrays, part.x[np.ix_(rows, self.columns)])

    def areas(self, parts: Sequence[Part]) -> np.ndarray:
        """The held-out AUC in each part (rows) of each setting (columns)."""
        return np.array([part.areas(self.scores(part, part.held)) for part in parts])


def best(areas: np.ndarray) -> int:
    """Return the setting with the highest mean AUC. Among those equal up to rounding error, return the first."""
    return int(areas.mean(axis=0).round(10).argmax())


def columns_of(sets: Mapping[str, np.ndarray], names: Sequence[str]) -> np.ndarray:
    return np.concatenate([sets[name] for name in names])


def nested_search(
    data: Data, sets: Mapping[str, np.ndarray], draws: int, seed: int, progress: Progress
) -> pd.DataFrame:
    """Assess every learner on every combination of `sets`, tuning it within each outer fold's training set."""
    data = data.where(data.weight > 0)
    outer = [(part, data.where(part.training).parts(INNER_FOLDS, seed)) for part in data.parts(OUTER_FOLDS, seed)]
    set_combinations = [names for size in range(1, len(sets) + 1) for names in combinations(sets, size)]
    pairs = list(product(set_combinations, SEARCHED))
    rows = []
    for done, (names, learner) in enumerate(pairs, 1):
        candidate = Candidate.drawn(learner, columns_of(sets, names), draws, seed)
        areas = np.array([candidate.only(best(candidate.areas(inner))).areas([part]) for part, inner in outer])
        rows.append({"sets": names, "learner": learner, "auc": areas.mean().round(10), "sd": areas.std().round(10)})
        progress("Searching", done, -1)
    return pd.DataFrame(rows)


def winners(search: pd.DataFrame) -> list[int]:
    """Return the rows of `search` that become members, best first.

    Each combination of feature sets gives at most one member. With fewer than three sets, that limit is raised until
    the combinations that contain any one set can supply all four members. An uninformative set then need not have a
    member of its own.
    """
    max_per_combination = max(2 * MEMBERS // (search["sets"].nunique() + 1), 1)
    chosen = list[int]()
    while len(chosen) < MEMBERS:
        remaining = search.drop(chosen).groupby("sets", sort=False)
        candidates = [_best_row(rows) for _, rows in remaining if len(rows) > len(SEARCHED) - max_per_combination]
        chosen.append(_best_row(search.loc[candidates]))
    return chosen


def _best_row(rows: pd.DataFrame) -> int:
    """Return the row with the smallest SD of AUC among those that nearly tie for the highest AUC."""
    close = rows[rows["auc"] >= rows["auc"].max() - NEAR_TIE]
    return int(close.sort_values(["sd", "auc"], ascending=[True, False], kind="stable").index[0])
