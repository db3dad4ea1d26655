"""Maximising a concave log-likelihood, and telling which coefficients have no finite maximum."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from trigone.stats.estimate import NAN, not_estimable

Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""From coefficients to the log-likelihood, its gradient and the information matrix."""

CONSTANT = not_estimable("the same value in every patient")
ALIASED = not_estimable("collinear with other terms, or constant among those at risk")
SEPARATED = not_estimable("separation (such as a group with no events)")
DIVERGED = not_estimable("the fit did not converge (complete separation, or an extreme value)")


@dataclass
class Solution:
    """Where the search ended. A coefficient with a note is no estimate: it is 0, or on its way to infinity."""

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
    """Fit the terms that are the rows of `x`, each on a scale near 1. As in R, the later of collinear terms goes."""
    size = len(x)
    with np.errstate(all="ignore"):  # a step that overflows is halved
        start = likelihood(np.zeros(size))
        if len(free := _independent(start[2])) == size:
            return _climb(likelihood, start)
        notes, pick = [ALIASED if row.any() else CONSTANT for row in x], np.eye(size)[free]
        if not free:
            return Solution(np.zeros(size), np.zeros((size, size)), notes)

        def restricted(coef: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            loglik, gradient, information = likelihood(coef @ pick)
            return loglik, pick @ gradient, pick @ information @ pick.T

        part = _climb(restricted, restricted(np.zeros(len(free))))
    notes = [part.notes[free.index(i)] if i in free else note for i, note in enumerate(notes)]
    return replace(part, coef=part.coef @ pick, covariance=pick.T @ part.covariance @ pick, notes=notes)


def _independent(information: np.ndarray) -> list[int]:
    """The terms that add information to those before them, by Cholesky's pivots."""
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


def _climb(likelihood: Likelihood, start: tuple[float, np.ndarray, np.ndarray]) -> Solution:
    """Newton's method with step halving.

    Near a finite maximum the promised gain falls quadratically. Under separation it falls by a factor of e a step,
    while the variance of just the affected coefficients grows by that factor; the others settle at their limits.
    """
    loglik, gradient, information = start
    size = len(gradient)
    coef, identity, gains, variances = np.zeros(size), np.eye(size), [math.inf], []
    for _ in range(100):
        _, covariance, singular = dposv(information, identity)
        step = covariance.dot(gradient)
        gains.append(gain := float(step.dot(gradient)))
        variances.append(covariance.diagonal().tolist())
        if singular or not math.isfinite(gain) or not min(variances[-1]) > 0:
            break
        if (stalled := 0.2 * gains[-2] < gain < 1e-8) or gain < 1e-13:
            return Solution(coef + step, covariance, _notes(variances, stalled), loglik, start[0], gains[1], size)
        for _ in range(30):
            trial = likelihood(moved := coef + step)
            if loglik - 1e-10 * (1 + abs(loglik)) <= trial[0] <= 0:
                break
            step = step / 2
        else:
            break
        coef, (loglik, gradient, information) = moved, trial
    return Solution.failed(size, DIVERGED)


def _notes(variances: list[list[float]], stalled: bool) -> list[str]:
    """A coefficient is on its way to infinity if its variance is still growing, or has grown a billionfold."""
    histories = zip(variances[0], variances[-2 if stalled else -1], variances[-1], strict=True)
    return [SEPARATED if now > min(1.5 * before, 1e9 * first) else "" for first, before, now in histories]
