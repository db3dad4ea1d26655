"""One member of an ensemble: tuned, fitted, and calibrated on held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from trigone.risk.kinds.ensemble.learner import Learner, Setting
from trigone.risk.kinds.ensemble.search import LEARNERS, Candidate, Part, best
from trigone.risk.models.kind import Arrays
from trigone.stats.penalised import elastic_net, intercept, logistic_loss

_PRIOR_SD = 1.0  # the prior SD of the log odds ratio per standard deviation of a score
_MIN_SLOPE = 0.01  # keeps the slope positive, so that an uninformative member is neither reversed nor constant


@dataclass(frozen=True)
class Member:
    """A calibrated member. Its log odds of the event are `intercept` + `slope` × the learner's score."""

    learner: str
    sets: list[str]
    setting: Setting
    slope: float
    intercept: float

    @classmethod
    def fit(
        cls, learner: str, sets: Sequence[str], candidate: Candidate, whole: Part, parts: Sequence[Part]
    ) -> tuple[Self, Arrays, np.ndarray]:
        """Return the member, its arrays, and each patient's out-of-fold probability."""
        chosen, centre, spread, held_out = _tuned(candidate, parts)
        settings = [candidate.settings[chosen]]
        arrays = candidate.learner.fit(settings, whole.sample(candidate.columns), candidate.seed)
        own_centre, own_spread = _scale(candidate.learner.scores(settings, arrays, whole.x[:, candidate.columns])[0])
        slope, offset = _platt(held_out, whole.data.event, whole.data.weight)
        line = slope / spread / own_spread, offset - slope * (own_centre / own_spread + centre) / spread
        member = cls(learner, list(sets), settings[0], line[0].item(), line[1].item())
        return member, arrays, special.expit(offset + slope * held_out)

    @property
    def method(self) -> Learner:
        return LEARNERS[self.learner]

    @property
    def name(self) -> str:
        kernel = {"linear": "linear ", "rbf": "radial "}[self.setting["kernel"]] if self.learner == "SVM" else ""
        return f"{kernel}{self.learner} on {' + '.join(self.sets)}"

    def probability(self, arrays: Arrays, x: np.ndarray) -> np.ndarray:
        return self.calibrated(self.method.scores([self.setting], arrays, x)[0])

    def calibrated(self, score: np.ndarray) -> np.ndarray:
        return special.expit(self.intercept + self.slope * score)


def _tuned(candidate: Candidate, parts: Sequence[Part]) -> tuple[int, float, float, np.ndarray]:
    """Return the best setting, the mean and SD of its held-out scores, and standardised scores for calibration.

    Each fit's scores are standardised by those of its own training patients, which puts all fits on one scale. The
    scores of the best setting are optimistic, so for calibration each fold contributes the scores of the setting that
    was best in the other folds.
    """
    held_out = np.empty((len(candidate.settings), len(parts[0].x)))
    areas = np.empty((len(parts), len(candidate.settings)))
    for fold, part in enumerate(parts):
        scores = candidate.scores(part, part.training | part.held)
        centre, spread = _scale(scores[:, part.training])
        held_out[:, part.held] = (scores[:, part.held] - centre) / spread
        areas[fold] = part.areas(scores[:, part.held])
    centre, spread = _scale(held_out)
    calibration_scores = np.empty(held_out.shape[1])
    for fold, part in enumerate(parts):
        other = best(np.delete(areas, fold, axis=0))
        calibration_scores[part.held] = (held_out[other, part.held] - centre[other]) / spread[other]
    chosen = best(areas)
    return chosen, centre[chosen].item(), spread[chosen].item(), calibration_scores


def _scale(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = scores.std(axis=-1, keepdims=True)
    return scores.mean(axis=-1, keepdims=True), np.where(spread > 1e-9, spread, 1.0)


def _platt(score: np.ndarray, event: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of the logistic regression of the outcome on `score` (Platt scaling)."""
    prior = np.array([1 / (_PRIOR_SD**2 * len(score))])
    slope = max(float(elastic_net(logistic_loss(event, weight), score[:, None], np.zeros(1), prior)[0]), _MIN_SLOPE)
    return slope, intercept(event, weight, slope * score)
