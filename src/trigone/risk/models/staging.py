"""Stage as a model's rival, in order and split in two, on exactly that model's patients and folds."""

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
_LEAST_SHARE = 0.1  # of the patients on either side of a split


def best_split(patients: Patients, rank: np.ndarray) -> float:
    """The lowest rank of the high group by which the log-rank test finds that group worst off. NaN for one stage.

    With a yes/no outcome that is the chi-squared test. A lopsided split is taken only if there is no other.
    """
    patients, rank = patients.where(known := ~np.isnan(rank)), rank[known]
    time = np.ones(len(rank)) if patients.time is None else patients.time

    def merit(cut: float) -> tuple[bool, float]:
        test = stats.logrank(time, patients.event, high := rank >= cut)
        signed = np.copysign(test.statistic, test.observed[1] - test.expected[1]) if test.df else 0.0
        return bool(min(high.mean(), 1 - high.mean()) >= _LEAST_SHARE), signed

    return float(max(np.unique(rank)[1:], key=merit, default=NAN))


@dataclass
class StageBaselines:
    """Stage ranks patients as it is, since a fit that differed by fold would blur it. Only probabilities are fitted."""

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
        """Both rivals; or the ordered one alone, if no development patient could choose a split."""
        if patients.role != "development":
            cuts = {ORDINAL: None} | ({} if np.isnan(self.final_cut) else {SPLIT: self.final_cut})
            return {name: Repeated.of([self._frozen(self.development, patients, cut)]) for name, cut in cuts.items()}
        ordered = [self._out_of_fold(fold, {}) for fold in self.folds]
        ranked = [replace(each, patients=replace(each.patients, out_of_fold=False)) for each in ordered]  # by no fit
        return {ORDINAL: _repeated(ranked), SPLIT: _repeated(list(map(self._out_of_fold, self.folds, self.cuts)))}

    def chosen(self) -> Iterator[dict]:
        """Each split that was chosen: in how many folds, and whether in the whole development cohort."""
        cuts = np.array([cut for each in self.cuts for cut in each.values()])
        for cut, level in enumerate(self.stage.levels):
            if cut in (*cuts, self.final_cut):
                yield {"high_from": level, "folds": int((cuts == cut).sum()), "final": cut == self.final_cut}

    def _rank(self, patients: Patients) -> np.ndarray:
        return self.stage.rank.reindex(patients.ids).to_numpy(float)

    def _cut(self, training: Patients) -> float:
        return best_split(training, self._rank(training))

    def _marked(self, patients: Patients, cut: float | None) -> Patients:
        rank = self._rank(patients)
        return replace(patients, markers={_STAGE: rank if cut is None else np.heaviside(rank - cut, 1)})

    def _frozen(self, training: Patients, patients: Patients, cut: float | None) -> Scored:
        marked = self._marked(patients, cut)
        model = Prognosis(self._marked(training, cut), (), _STAGE) if len(training.ids) else None
        risks = model.frozen(marked, self.horizons).risks if model and not model.note else {}
        return Scored(patients, marked.markers[_STAGE], "validation", risks)

    def _out_of_fold(self, fold: np.ndarray, cuts: Mapping[str, float]) -> Scored:
        """Without `cuts`, the stage is in order."""
        return out_of_fold(
            self.development,
            fold,
            OUT_OF_FOLD,
            lambda name, training, held: self._frozen(training, held, cuts.get(name)),
        )


def _repeated(repeats: Sequence[Scored]) -> Repeated:
    """It has probabilities only if every repeat gave them."""
    return Repeated.of(repeats if all(each.risks for each in repeats) else [replace(r, risks={}) for r in repeats])
