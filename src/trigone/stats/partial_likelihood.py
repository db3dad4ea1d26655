"""Cox's partial likelihood, from running sums over patients in order of falling time."""

from itertools import pairwise

import numpy as np


class RiskSets:
    """Who is at risk at each death.

    Patients are sorted by stratum, then by falling time with deaths after censorings, so that a risk set is a run
    from its stratum's start. Efron's set for the j-th of d tied deaths is then a blend of two runs: (1 - j/d) of
    the one that holds the tied deaths, and j/d of the one that stops before them.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, strata: np.ndarray | None, efron: bool) -> None:
        # The bits of non-negative floats sort as they do, which leaves the lowest free for the status.
        self.order, starts = (~(time.view(np.uint64) << 1) - ~event).argsort(), [0]
        if strata is not None:
            self.order = self.order[strata[self.order].argsort(kind="stable")]
            starts += (np.diff(strata[self.order]).nonzero()[0] + 1).tolist()
        self.runs = [slice(*bounds) for bounds in pairwise([*starts, len(time)])]
        self.time = time[self.order]
        self.deaths = deaths = event[self.order].nonzero()[0]
        self.death_time = self.time[deaths]
        self.ends, self.blend = np.empty((2, len(deaths)), dtype=np.intp), np.empty((2, len(deaths)))
        for run in self.runs:
            own = slice(*deaths.searchsorted((run.start, run.stop)).tolist())
            rows, rising = deaths[own], -self.death_time[own]
            before, last = rows[rising.searchsorted(rising)] - 1, rows[rising.searchsorted(rising, "right") - 1]
            share = (rows - before - 1) / (last - before) if efron else 0
            self.ends[0, own], self.ends[1, own] = last, np.maximum(before, 0)
            self.blend[0, own], self.blend[1, own] = 1 - share, share * (before >= run.start)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each row of `values`, which is overwritten, summed over each death's risk set."""
        for run in self.runs:
            part = values[:, run]
            np.add.accumulate(part, 1, out=part)
        blended = values.take(self.ends, 1)
        blended *= self.blend
        return blended[:, 0] + blended[:, 1]

    def exposure(self, divisors: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """For each patient, the sum of each death's value (or 1) over its divisor, over the sets that hold them."""
        shares = (self.blend if values is None else self.blend * values) / divisors
        total = np.bincount(self.ends.ravel(), shares.ravel(), len(self.time))
        for run in self.runs:
            backwards = total[run][::-1]
            np.add.accumulate(backwards, out=backwards)
        return total


class PartialLikelihood:
    """The likelihood of the terms in the rows of `x`, whose columns are in the order of `sets`."""

    def __init__(self, sets: RiskSets, x: np.ndarray) -> None:
        self.sets, self.x = sets, x
        self.with_ones = np.empty((len(x) + 1, x.shape[1]))
        self.with_ones[0], self.with_ones[1:] = 1, x
        self.ones = self.with_ones[0, : len(sets.deaths)]  # a product with these is the quickest sum
        self.of_deaths = x.take(sets.deaths, 1).dot(self.ones)

    def __call__(self, coef: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        risk, total, mean = self.moments(coef)
        risk *= self.sets.exposure(total)  # now each patient's expected deaths
        loglik = float(coef.dot(self.of_deaths)) - float(np.log(total).dot(self.ones))
        return loglik, self.of_deaths - mean.dot(self.ones), (self.x * risk).dot(self.x.T) - mean.dot(mean.T)

    def moments(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patient's relative risk; and for each death, its set's total risk and risk-weighted mean of `x`."""
        risk = np.exp(coef.dot(self.x))
        sums = self.sets.sums(self.with_ones * risk)
        return risk, sums[0], sums[1:] / sums[0]
