"""From a model's scores to risks on one scale, to groups, and to probabilities of the event."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from trigone import stats
from trigone.risk.effects import median_split
from trigone.risk.models.kind import TrainingScores
from trigone.risk.models.target import Target
from trigone.risk.settings import AnalysisSettings
from trigone.stats.cox_model import incidence
from trigone.stats.partial_likelihood import RiskSets
from trigone.stats.penalised import elastic_net, intercept

_PRIOR_SD = 2.0  # of a slope per standard deviation; it keeps the slope finite in a handful of patients
_MOST_STEPS = 240


@dataclass(frozen=True)
class Calibration:
    """A risk is a score in standard deviations from the training patients' mean, so folds' risks are on one scale.

    `slopes` are the log hazard or log odds per unit of risk, and `baselines` the cumulative hazards at `months` of a
    patient with risk 0: of the event, then of a competing one. The grid is regular, so holds nobody's time of death.
    """

    centre: float
    spread: float
    cutoff: float  # high is at or above this risk
    slopes: list[float] = field(default_factory=list)
    months: list[float] = field(default_factory=list)
    baselines: list[list[float]] = field(default_factory=list)
    intercept: float | None = None  # for a yes/no outcome
    horizons: list[float] = field(default_factory=list)  # those that the training patients can support

    @classmethod
    def of(cls, reference: TrainingScores, target: Target, settings: AnalysisSettings) -> Self:
        centre, spread = float(reference.score.mean()), float(reference.score.std())
        spread = spread if spread > 1e-9 else 1.0
        risk = (reference.score - centre) / spread
        return cls(centre, spread, _cutoff(risk, target, settings)).fitted_to(
            risk, reference.held_out, target, settings
        )

    def fitted_to(self, risk: np.ndarray, held_out: np.ndarray, target: Target, settings: AnalysisSettings) -> Self:
        """The same scale and cut-off, with the probabilities that these patients' risks and outcomes give."""
        slope = max(_slope(risk, held_out, replace(target, horizon=None)), 0.0)
        if (time := target.time) is None:
            return replace(self, slopes=[slope], intercept=intercept(*target.labels(), slope * risk))
        asked = sorted({*settings.horizons_months, *filter(None, [target.horizon])})
        regular = np.arange(0, time.max(), math.ceil(time.max() / _MOST_STEPS) or 1)
        months = np.union1d(regular, [horizon for horizon in asked if horizon < time.max()])
        slopes, causes = [slope], [target.event]
        if target.competing is not None and target.competing.any():
            competing = Target(target.ids, target.competing, time)
            slopes.append(0.0 if competing.shortage(settings.min_events) else _slope(risk, held_out, competing))
            causes.append(target.competing)
        baselines = [_baseline(time, cause, each * risk, months) for cause, each in zip(causes, slopes, strict=True)]
        least = settings.min_events
        horizons = [h for h in asked if min((target.event & (time <= h)).sum(), (time > h).sum()) >= least]
        return replace(self, slopes=slopes, months=months.tolist(), baselines=baselines, horizons=horizons)

    def risk(self, score: np.ndarray) -> np.ndarray:
        return (score - self.centre) / self.spread

    def probability(self, risk: np.ndarray, horizon: float | None = None) -> np.ndarray:
        """Of the event, by `horizon` months where there is a time. NaN past the training patients' follow-up."""
        if self.intercept is not None:
            return special.expit(self.intercept + self.slopes[0] * risk)
        if horizon is None or horizon > self.months[-1]:
            return np.full(len(risk), np.nan)
        return self.curves(risk)[np.searchsorted(self.months, horizon, side="right") - 1]

    def curves(self, risk: np.ndarray) -> np.ndarray:
        """The probability of the event by each of `months` (rows) for each patient (columns)."""
        relative = [np.exp(np.minimum(slope * risk, 300)) for slope in self.slopes]
        return np.array(list(incidence(np.diff(self.baselines, prepend=0), relative)))


def probability_column(horizon: float | None) -> str:
    """Its name in `predictions.csv`."""
    return "probability" if horizon is None else f"probability_{horizon:g}_months"


def _slope(risk: np.ndarray, held_out: np.ndarray, target: Target) -> float:
    """Fitted to the patients who had no part in their own scores, since a model flatters the others."""
    if not held_out.any():
        return float(elastic_net(target.loss(), risk[:, None], *np.zeros((2, 1)))[0])
    prior = np.array([1 / (_PRIOR_SD**2 * held_out.sum())])
    return float(elastic_net(target.where(held_out).loss(), risk[held_out, None], np.zeros(1), prior)[0])


def _cutoff(risk: np.ndarray, target: Target, settings: AnalysisSettings) -> float:
    """Midway between the two patients on either side, so that it is nobody's own value."""
    threshold = math.nan
    if settings.cutoff == "maxstat":
        threshold = stats.cutpoint(target.time, target.event, risk, min_fraction=settings.min_group_fraction).threshold
    threshold = median_split(risk) if math.isnan(threshold) else threshold
    below, above = risk[risk < threshold], risk[risk >= threshold]
    return float(below.max() + above.min()) / 2 if len(below) else threshold + 1


def _baseline(time: np.ndarray, event: np.ndarray, predictor: np.ndarray, months: np.ndarray) -> list[float]:
    sets = RiskSets(np.ascontiguousarray(time), event, None, efron=True)
    steps = 1 / sets.sums(np.exp(predictor[sets.order])[None])[0][::-1]
    return np.append(0, np.cumsum(steps))[np.searchsorted(sets.death_time[::-1], months, side="right")].tolist()
