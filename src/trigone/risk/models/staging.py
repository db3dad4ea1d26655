"""Tumour stage as a baseline model, both ordinal and dichotomised, on the same patients and folds as a risk model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trigone import stats
from trigone.risk.folds import splits
from trigone.risk.models.predictions import Predictions
from trigone.risk.models.repeated import Repeated
from trigone.risk.patients import Patients
from trigone.risk.performance import OUT_OF_FOLD, Horizon, Scored, out_of_fold
from trigone.risk.prognosis import Prognosis
from trigone.risk.stage_order import Stage
from trigone.stats.estimate import NAN

ORDINAL, SPLIT = "stage, in order", "stage, split in two"
_STAGE = "Stage"
_MIN_PROPORTION = 0.1  # the smallest proportion of patients on each side of a split


def best_split(patients: Patients, rank: np.ndarray) -> float:
    """Return the lowest stage rank of the high group in the best split, or NaN if there is only one stage.

    The best split has the largest log-rank statistic in the direction of worse outcomes for the high group. For a
    binary endpoint, this is the chi-squared statistic. A very unbalanced split is chosen only if there is no other.
    """
    known = ~np.isnan(rank)
    patients = patients.where(known)
    rank = rank[known]
    time = np.ones(len(rank)) if patients.time is None else patients.time

    def merit(cut: float) -> tuple[bool, float]:
        high = rank >= cut
        test = stats.logrank(time, patients.event, high)
        signed = np.copysign(test.statistic, test.observed[1] - test.expected[1]) if test.df else 0.0
        return bool(min(high.mean(), 1 - high.mean()) >= _MIN_PROPORTION), signed

    return float(max(np.unique(rank)[1:], key=merit, default=NAN))


@dataclass
class StageBaselines:
    """The baseline models that use stage alone.

    The score is the stage itself, because fitted scores would differ between folds and so blur the ranking. Only the
    probabilities and the split are fitted.
    """

    stage: Stage
    predictions: Predictions
    development: Patients
    horizons: Sequence[Horizon]

    def __post_init__(self) -> None:
        self.folds = [np.asarray(rows["fold"], str) for rows in self.predictions.repeats(self.development)]
        self.cuts = [
            {name: self._cut(self.development.where(rest)) for name, rest, _ in splits(each)} for each in self.folds
        ]
        self.final_cut = self._cut(self.development)

    def scored(self, patients: Patients) -> dict[str, Repeated]:
        """Return both baseline models, or only the ordinal one if no split could be chosen."""
        if patients.role != "development":
            cuts: dict[str, float | None] = {ORDINAL: None}
            if not np.isnan(self.final_cut):
                cuts[SPLIT] = self.final_cut
            return {name: Repeated.of([self._frozen(self.development, patients, cut)]) for name, cut in cuts.items()}
        ordered = [self._out_of_fold(fold, {}) for fold in self.folds]
        # The ordinal ranking involves no fit, so its confidence intervals need no widening.
        ranked = [replace(each, patients=replace(each.patients, out_of_fold=False)) for each in ordered]
        return {ORDINAL: _repeated(ranked), SPLIT: _repeated(list(map(self._out_of_fold, self.folds, self.cuts)))}

    def chosen(self) -> Iterator[dict]:
        """Yield each chosen split, with its number of folds and whether it is the final split."""
        cuts = np.array([cut for each in self.cuts for cut in each.values()])
        for cut, level in enumerate(self.stage.levels):
            if cut in (*cuts, self.final_cut):
                yield {"high_from": level, "folds": int((cuts == cut).sum()), "final": cut == self.final_cut}

    def _rank(self, patients: Patients) -> np.ndarray:
        return self.stage.rank.reindex(patients.ids).to_numpy(float)

    def _cut(self, training: Patients) -> float:
        return best_split(training, self._rank(training))

    def _with_stage(self, patients: Patients, cut: float | None) -> Patients:
        rank = self._rank(patients)
        return replace(patients, markers={_STAGE: rank if cut is None else np.heaviside(rank - cut, 1)})

    def _frozen(self, training: Patients, patients: Patients, cut: float | None) -> Scored:
        marked = self._with_stage(patients, cut)
        model = Prognosis(self._with_stage(training, cut), (), _STAGE) if len(training.ids) else None
        risks = model.frozen(marked, self.horizons).risks if model and not model.note else {}
        return Scored(patients, marked.markers[_STAGE], "validation", risks)

    def _out_of_fold(self, fold: np.ndarray, cuts: Mapping[str, float]) -> Scored:
        """Return the out-of-fold scores. If `cuts` is empty, stage is ordinal."""
        return out_of_fold(
            self.development,
            fold,
            OUT_OF_FOLD,
            lambda name, training, held: self._frozen(training, held, cuts.get(name)),
        )


def _repeated(repeats: Sequence[Scored]) -> Repeated:
    """Combine the repeats. The result has probabilities only if every repeat has them."""
    return Repeated.of(repeats if all(each.risks for each in repeats) else [replace(r, risks={}) for r in repeats])
