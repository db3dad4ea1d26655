"""Lasso and ridge logistic regression. Each fit starts from that of the next stronger penalty."""

from collections.abc import Sequence

import numba
import numpy as np

from trigone.risk.kinds.ensemble.learner import Learner, Sample, Setting, log_uniform, one_of, sharing
from trigone.risk.models.kind import Arrays

_MAX_STEP_SIZE, _TOLERANCE = 3.0, 1e-3  # the largest change in any patient's log odds
_MAX_STEPS, _MAX_SWEEPS = 100, 200


class Logistic(Learner):
    def draw(self, random: np.random.Generator, features: int) -> Setting:
        lasso = one_of(random, 0, 1)
        return {"l1_ratio": lasso, "C": log_uniform(random, 0.02 if lasso else 0.0005, 10)}

    def fit(self, settings: Sequence[Setting], sample: Sample, seed: int) -> Arrays:
        coef = np.empty((len(settings), sample.x.shape[1]))
        intercept = np.empty(len(settings))
        for (lasso,), places in sharing(settings, "l1_ratio").items():
            places.sort(key=lambda place: settings[place]["C"])
            strengths = np.array([1 / settings[place]["C"] for place in places])
            # A ridge penalty is the same on the principal axes, which are fewer and uncorrelated.
            axes = None if lasso else np.linalg.svd(sample.x, full_matrices=False)[2]
            columns = np.ascontiguousarray(sample.x.T if axes is None else axes @ sample.x.T)
            found, intercept[places] = _path(columns, sample.event.astype(float), sample.weight, strengths, lasso)
            coef[places] = found if axes is None else found @ axes
        return {"coef": coef, "intercept": intercept}

    def scores(self, settings: Sequence[Setting], arrays: Arrays, x: np.ndarray) -> np.ndarray:
        return linear_scores(arrays, x)

    def importance(self, setting: Setting, arrays: Arrays, features: int) -> np.ndarray:
        return arrays["coef"][0]

    def is_linear(self, setting: Setting) -> bool:
        return True


def linear_scores(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    """Compute linear scores without BLAS, whose rounding depends on the other rows and would break ties."""
    return np.einsum("sf,pf->sp", arrays["coef"], np.ascontiguousarray(x)) + arrays["intercept"][:, None]


@numba.njit(cache=True)
def _path(
    columns: np.ndarray, event: np.ndarray, weight: np.ndarray, strengths: np.ndarray, lasso: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each strength, the minimum of the weighted log loss plus strength·Σ|b| or strength·Σb²/2, by Newton steps."""
    coefs = np.zeros((len(strengths), len(columns)))
    intercepts = np.zeros(len(strengths))
    coef = np.zeros(len(columns))
    intercept = 0.0
    predictor = np.zeros(len(event))
    for place, strength in enumerate(strengths):
        for _ in range(_MAX_STEPS):
            probability = 1 / (1 + np.exp(-predictor))
            curvature = weight * np.maximum(probability * (1 - probability), 1e-6)
            residual = weight * (event - probability)
            remaining, proposed = residual.copy(), coef.copy()
            shift = _descend(columns, curvature, remaining, proposed, strength * lasso, strength * (1 - lasso))
            change = (residual - remaining) / curvature
            longest = np.abs(change).max()
            part = _MAX_STEP_SIZE / max(longest, _MAX_STEP_SIZE)
            coef = coef + part * (proposed - coef)
            intercept = intercept + part * shift
            predictor = predictor + part * change
            if longest < _TOLERANCE:
                break
        for feature in range(len(coef)):
            coefs[place, feature] = coef[feature]
        intercepts[place] = intercept
    return coefs, intercepts


@numba.njit(cache=True, fastmath=True)
def _descend(
    columns: np.ndarray, curvature: np.ndarray, residual: np.ndarray, coef: np.ndarray, lasso: float, ridge: float
) -> float:
    """Run coordinate descent on the quadratic approximation in place, as glmnet does. Return the intercept change."""
    total = curvature.sum()
    patients = range(len(residual))
    shift = residual.sum() / total
    means = np.zeros(len(coef))
    spreads = np.full(len(coef), -1.0)
    residual -= shift * curvature
    tolerance = 0.0
    for sweep in range(_MAX_SWEEPS):
        largest = 0.0
        for feature, old in enumerate(coef):
            if sweep and not old:  # the next Newton step gives it another chance
                continue
            x = columns[feature]
            slope = 0.0
            for patient in patients:
                slope += x[patient] * residual[patient]
            if not old and abs(slope) <= lasso:
                continue
            if spreads[feature] < 0:
                first, second = 0.0, 0.0
                for patient in patients:
                    first += curvature[patient] * x[patient]
                    second += curvature[patient] * x[patient] ** 2
                means[feature] = first / total
                spreads[feature] = max(second - first**2 / total, 1e-12)
            slope += spreads[feature] * old
            coef[feature] = np.sign(slope) * max(abs(slope) - lasso, 0.0) / (spreads[feature] + ridge)
            move = coef[feature] - old
            mean = means[feature]
            for patient in patients:
                residual[patient] -= move * curvature[patient] * (x[patient] - mean)
            shift -= move * mean
            largest = max(largest, (spreads[feature] + ridge) * move**2)
        tolerance = tolerance or max(1e-4 * largest, 1e-12 * total)
        if largest < tolerance:
            break
    return shift
