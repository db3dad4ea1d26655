"""Maximising a concave log-likelihood, and telling which coefficients have no finite maximum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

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


def maximise(likelihood_of: Callable[[np.ndarray], Likelihood], x: np.ndarray) -> Solution:
    """Fit the terms that are the rows of `x`, each on a scale near 1. As in R, the later of collinear terms goes."""
    size, likelihood = len(x), likelihood_of(x)
    with np.errstate(all="ignore"):  # a step that overflows is halved
        start = likelihood(np.zeros(size))
        if len(free := _independent(start[2])) == size:
            return _climb(likelihood, start)
        whole = Solution(np.zeros(size), np.zeros((size, size)), [ALIASED if row.any() else CONSTANT for row in x])
        if not free:
            return whole
        part = maximise(likelihood_of, x[free])
    whole.coef[free], whole.covariance[np.ix_(free, free)] = part.coef, part.covariance
    notes = [part.notes[free.index(i)] if i in free else note for i, note in enumerate(whole.notes)]
    return Solution(whole.coef, whole.covariance, notes, part.loglik, part.loglik_null, part.score_statistic, part.df)


def _independent(information: np.ndarray) -> list[int]:
    """The terms that add information to those before them, by Gaussian elimination."""
    free, rest = [], information
    for i in range(len(information)):
        if rest[i, i] > 1e-10 * max(information[i, i], 1):
            free.append(i)
            rest = rest - rest[i][:, None] * (rest[i] / rest[i, i])
    return free


def _climb(likelihood: Likelihood, start: tuple[float, np.ndarray, np.ndarray]) -> Solution:
    """Newton's method with step halving.

    Near a finite maximum the promised gain falls quadratically. Under separation it falls by a factor of e a step,
    while the variance of just the affected coefficients grows by that factor; the others settle at their limits.
    """
    loglik, gradient, information = start
    size = len(gradient)
    coef, identity, gains = np.zeros(size), np.eye(size), [np.inf]
    earlier = identity
    for _ in range(100):
        _, covariance, singular = dposv(information, identity)
        step = covariance @ gradient
        gains.append(gain := float(step @ gradient))
        if singular or not np.isfinite(gain):
            break
        if (stalled := 0.2 * gains[-2] < gain < 1e-8) or gain < 1e-13:
            growing = covariance.diagonal() > 1.5 * earlier.diagonal() if stalled else [False] * size
            notes = [SEPARATED if grows else "" for grows in growing]
            return Solution(coef + step, covariance, notes, loglik, start[0], gains[1], size)
        for _ in range(30):
            trial = likelihood(coef + step)
            if loglik - 1e-10 * (1 + abs(loglik)) <= trial[0] <= 0:
                break
            step = step / 2
        else:
            break
        coef, earlier, (loglik, gradient, information) = coef + step, covariance, trial
    return Solution.failed(size, DIVERGED)
