"""Harrell's and Uno's concordance, as R's `concordance(reverse = TRUE)`."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, complete
from trigone.stats.censoring import Censoring
from trigone.stats.estimate import NAN, Estimate, not_estimable, score
from trigone.stats.pairs import Dominance, running_sum

_NO_PAIRS = not_estimable("no patient is known to have outlasted another's event")
_NO_INTERVAL = "no interval: every pair is ordered alike"


@dataclass(frozen=True)
class Bootstrap(Estimate):
    """An estimate with the percentile interval and standard deviation of its `draws`."""

    draws: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False, compare=False)


def concordance(
    time: Values,
    event: Values,
    risk: Values,
    *,
    method: Literal["harrell", "uno"] = "harrell",
    horizon: float = np.inf,
    strata: Values = None,
) -> Estimate:
    """The share of comparable pairs in which the patient with the higher `risk` has the earlier event.

    A pair is comparable when its earlier time is an event at or before `horizon`, and both are in one stratum.
    Tied risks count half. Uno's method weights each pair by 1/G², where G is the chance of still being followed.
    `se` is the infinitesimal jackknife's.
    """
    if method not in ("harrell", "uno"):
        raise InputError(f'method is "{method}". Use "harrell" or "uno".')
    time, event, risk, strata = complete(time=time, event=event, risk=risk, strata=strata)
    credit, pairs = np.zeros(len(time)), np.zeros(len(time))
    for stratum in np.unique(strata):
        rows = strata == stratum
        weight = (time[rows] <= horizon) / (Censoring(time[rows], event[rows]).before ** 2 if method == "uno" else 1)
        credit[rows], pairs[rows] = _Pairs(time[rows], event[rows], risk[rows]).by_patient(weight)
    if not pairs.any():
        return Estimate(n=len(time), events=int(event.sum()), note=_NO_PAIRS)
    value = credit.sum() / pairs.sum()
    result = score(value, (credit - value * pairs) / (pairs.sum() / 2), int(event.sum()))
    return result if result.se > 1e-12 else replace(result, low=NAN, high=NAN, note=_NO_INTERVAL)


def bootstrap_concordance(time: Values, event: Values, risk: Values, *, draws: int = 1000, seed: int = 0) -> Bootstrap:
    """Harrell's C in resamples of patients.

    One seed gives the same resamples of the same patients, so two models' `draws` can be subtracted.
    """
    time, event, risk = complete(time=time, event=event, risk=risk)
    n, events, pairs, generator = len(time), int(event.sum()), _Pairs(time, event, risk), np.random.default_rng(seed)
    if not pairs.outlasting.any():
        return Bootstrap(n=n, events=events, note=_NO_PAIRS)
    value, batch, parts = float(pairs.resampled(np.ones((n, 1)))[0]), max(50_000 // n, 4), []
    for done in range(0, draws, batch):
        size = min(batch, draws - done)
        picks = generator.integers(n, size=(size, n)) * size + np.arange(size)[:, None]
        parts.append(pairs.resampled(np.bincount(picks.ravel(), minlength=n * size).reshape(n, size)))
    values = np.concatenate(parts)
    usable = values[~np.isnan(values)]
    if len(usable) < 2 or not np.ptp(usable):
        return Bootstrap(value, n=n, events=events, note=_NO_INTERVAL, draws=values)
    low, high = np.quantile(usable, [0.025, 0.975]).tolist()
    return Bootstrap(value, low, high, float(usable.std(ddof=1)), n=n, events=events, draws=values)


class _Pairs:
    """Patients by falling time, censorings before deaths: those who outlast a death are then the first so many."""

    def __init__(self, time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> None:
        standing = 2 * np.unique(-time, return_inverse=True)[1] + event
        self.order = np.argsort(standing, kind="stable")
        self.ranks = np.unique(risk, return_inverse=True)[1]
        self.deaths = self.order[event[self.order]]
        self.outlasting = np.searchsorted(standing[self.order], standing[self.deaths])
        self.outlasted = len(self.deaths) - np.searchsorted(standing[self.deaths], standing, side="right")
        self.lower = Dominance(self.ranks[self.order], self.outlasting, self.ranks[self.deaths])

    def by_patient(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The concordant weight and the whole weight of the pairs that each patient is in."""
        earliest = self.deaths[::-1]
        pairs = running_sum(weight[earliest])[self.outlasted]
        credit = pairs - Dominance(self.ranks[earliest], self.outlasted, self.ranks).below(weight[earliest])
        credit[self.deaths] += weight[self.deaths] * self.lower.below(np.ones(len(weight)))
        pairs[self.deaths] += weight[self.deaths] * self.outlasting
        return credit, pairs

    def resampled(self, counts: np.ndarray) -> np.ndarray:
        """C for each column of `counts`, which says how often each patient was drawn."""
        counts = counts.astype(np.int32)
        ordered, deaths = counts[self.order], counts[self.deaths].astype(float)
        credit = np.einsum("ij,ij->j", deaths, self.lower.below(ordered))
        pairs = np.einsum("ij,ij->j", deaths, running_sum(ordered)[self.outlasting])
        return credit / np.where(pairs > 0, pairs, NAN)
