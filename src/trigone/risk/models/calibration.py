"""Conversion of a model's scores to standardised risks, risk groups and probabilities of the event."""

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

_PRIOR_SD = 2.0  # the prior SD of the calibration slope, which keeps the slope finite in very small cohorts
_MAX_STEPS = 240


@dataclass(frozen=True)
class Calibration:
    """The scale, cut-off and probabilities of a fitted model.

    A risk is a score in standard deviations from the training patients' mean, so the risks of all folds are on one
    scale. `slopes` holds the log hazard ratio or log odds ratio per unit of risk. `baselines` holds the cumulative
    hazard at `months` of a patient with risk 0. Both list the event first, and then any competing event. `months` is a
    regular grid, so it does not reveal any patient's time of death.
    """

    centre: float
    spread: float
    cutoff: float  # high is at or above this risk
    slopes: list[float] = field(default_factory=list)
    months: list[float] = field(default_factory=list)
    baselines: list[list[float]] = field(default_factory=list)
    intercept: float | None = None  # only for a binary endpoint
    horizons: list[float] = field(default_factory=list)  # those with enough events and follow-up in training

    @classmethod
    def of(cls, reference: TrainingScores, target: Target, settings: AnalysisSettings) -> Self:
        centre, spread = float(reference.score.mean()), float(reference.score.std())
        spread = spread if spread > 1e-9 else 1.0
        risk = (reference.score - centre) / spread
        scale = cls(centre, spread, _cutoff(risk, target, settings))
        return scale.fitted_to(risk, reference.held_out, target, settings)

    def fitted_to(self, risk: np.ndarray, held_out: np.ndarray, target: Target, settings: AnalysisSettings) -> Self:
        """Keep the scale and cut-off, and refit the probabilities to these patients' risks and outcomes."""
        slope = max(_slope(risk, held_out, replace(target, horizon=None)), 0.0)
        time = target.time
        if time is None:
            return replace(self, slopes=[slope], intercept=intercept(*target.labels(), slope * risk))
        requested = set(settings.horizons_months)
        if target.horizon:
            requested.add(target.horizon)
        regular = np.arange(0, time.max(), math.ceil(time.max() / _MAX_STEPS) or 1)
        months = np.union1d(regular, [horizon for horizon in sorted(requested) if horizon < time.max()])
        slopes, causes = [slope], [target.event]
        if target.competing is not None and target.competing.any():
            competing = Target(target.ids, target.competing, time)
            slopes.append(0.0 if competing.shortage(settings.min_events) else _slope(risk, held_out, competing))
            causes.append(target.competing)
        baselines = [_baseline(time, cause, each * risk, months) for cause, each in zip(causes, slopes, strict=True)]
        horizons = []
        for horizon in sorted(requested):
            events, followed = (target.event & (time <= horizon)).sum(), (time > horizon).sum()
            if min(events, followed) >= settings.min_events:
                horizons.append(horizon)
        return replace(self, slopes=slopes, months=months.tolist(), baselines=baselines, horizons=horizons)

    def risk(self, score: np.ndarray) -> np.ndarray:
        return (score - self.centre) / self.spread

    def probability(self, risk: np.ndarray, horizon: float | None = None) -> np.ndarray:
        """Return the probability of the event, by `horizon` months for a time-to-event endpoint.

        It is NaN beyond the follow-up of the training patients.
        """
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
    """Return the name of the column of `predictions.csv` that holds the probability at `horizon`."""
    return "probability" if horizon is None else f"probability_{horizon:g}_months"


def _slope(risk: np.ndarray, held_out: np.ndarray, target: Target) -> float:
    """Fit the calibration slope to the held-out scores, if there are any, because in-sample scores are optimistic."""
    if not held_out.any():
        return float(elastic_net(target.loss(), risk[:, None], *np.zeros((2, 1)))[0])
    prior = np.array([1 / (_PRIOR_SD**2 * held_out.sum())])
    return float(elastic_net(target.where(held_out).loss(), risk[held_out, None], np.zeros(1), prior)[0])


def _cutoff(risk: np.ndarray, target: Target, settings: AnalysisSettings) -> float:
    """Return the risk cut-off. It lies midway between two patients' risks, so it reveals neither."""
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
