"""Maximum-likelihood fitting by Newton's method, with detection of coefficients that are not estimable."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from trigone.stats.estimate import NAN, not_estimable

Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""A function of the coefficients that returns the log-likelihood, its gradient and the information matrix."""

CONSTANT = not_estimable("the same value in every patient")
ALIASED = not_estimable("collinear with other terms, or constant among those at risk")
SEPARATED = not_estimable("separation (such as a group with no events)")
DIVERGED = not_estimable("the fit did not converge (complete separation, or an extreme value)")


@dataclass
class Solution:
    """The result of a fit. A coefficient with a note is not an estimate: it is 0, or diverging to infinity."""

    coef: np.ndarray
    covariance: np.ndarray
    notes: list[str]
    loglik: float = NAN
    loglik_null: float = NAN
    score_statistic: float = NAN
    df: int = 0

    @classmethod
    def failed(cls, size: int, note: str) -> "Solution":
        return cls(np.full(size, NAN), np.full((size, size), NAN), [note] * size)


def maximise(likelihood: Likelihood, x: np.ndarray) -> Solution:
    """Maximise a concave log-likelihood whose terms are the rows of `x`, each on a scale near 1.

    As in R, a term that is collinear with earlier terms is dropped.
    """
    size = len(x)
    with np.errstate(all="ignore"):  # a step that overflows is halved
        start = likelihood(np.zeros(size))
        free = _independent(start[2])
        if len(free) == size:
            return _newton(likelihood, start)
        notes = [ALIASED if row.any() else CONSTANT for row in x]
        selector = np.eye(size)[free]
        if not free:
            return Solution(np.zeros(size), np.zeros((size, size)), notes)

        def restricted(coef: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            loglik, gradient, information = likelihood(coef @ selector)
            return loglik, selector @ gradient, selector @ information @ selector.T

        part = _newton(restricted, restricted(np.zeros(len(free))))
    notes = [part.notes[free.index(i)] if i in free else note for i, note in enumerate(notes)]
    return replace(part, coef=part.coef @ selector, covariance=selector.T @ part.covariance @ selector, notes=notes)


def _independent(information: np.ndarray) -> list[int]:
    """Return the terms that are not collinear with earlier terms, judged by the Cholesky pivots."""
    free = list(range(len(information)))
    while free:
        factor, failed = dpotrf(information)
        pivots = zip(factor.diagonal().tolist(), information.diagonal().tolist(), strict=True)
        weak = [i for i, (root, own) in enumerate(pivots) if root * root <= 1e-10 * max(own, 1) or i == failed - 1]
        if not weak:
            break
        del free[weak[0]]
        information = np.delete(np.delete(information, weak[0], 0), weak[0], 1)
    return free


def _newton(likelihood: Likelihood, start: tuple[float, np.ndarray, np.ndarray]) -> Solution:
    """Run Newton's method with step halving.

    Near a finite maximum, the predicted gain in log-likelihood falls quadratically. Under separation it falls by a
    factor of e per step, and the variance of each affected coefficient grows by that factor. The other coefficients
    converge to their limiting values.
    """
    loglik, gradient, information = start
    size = len(gradient)
    coef = np.zeros(size)
    identity = np.eye(size)
    gains = [math.inf]
    variances = []
    for _ in range(100):
        _, covariance, singular = dposv(information, identity)
        step = covariance.dot(gradient)
        gain = float(step.dot(gradient))
        gains.append(gain)
        variances.append(covariance.diagonal().tolist())
        if singular or not math.isfinite(gain) or not min(variances[-1]) > 0:
            break
        stalled = 0.2 * gains[-2] < gain < 1e-8
        if stalled or gain < 1e-13:
            return Solution(coef + step, covariance, _notes(variances, stalled), loglik, start[0], gains[1], size)
        for _ in range(30):
            moved = coef + step
            trial = likelihood(moved)
            if loglik - 1e-10 * (1 + abs(loglik)) <= trial[0] <= 0:
                break
            step = step / 2
        else:
            break
        coef = moved
        loglik, gradient, information = trial
    return Solution.failed(size, DIVERGED)


def _notes(variances: list[list[float]], stalled: bool) -> list[str]:
    """Mark a coefficient as infinite if its variance is still growing, or has grown a billionfold."""
    histories = zip(variances[0], variances[-2 if stalled else -1], variances[-1], strict=True)
    return [SEPARATED if now > min(1.5 * before, 1e9 * first) else "" for first, before, now in histories]
