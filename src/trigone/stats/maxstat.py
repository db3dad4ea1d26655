"""The maximally selected rank statistic, as R's `maxstat.test(smethod = "LogRank")`."""

import math
from dataclasses import dataclass

import numpy as np

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, complete
from trigone.stats.curves import tally
from trigone.stats.estimate import NAN, normal_p, not_estimable, too_few


@dataclass(frozen=True)
class Cutpoint:
    """The best split. High is at or above `threshold`; R prints `highest_low`, which gives the same groups."""

    threshold: float = NAN
    statistic: float = NAN
    p: float = NAN  # corrected for the search, by Lausen and Schumacher (1992)
    p_lau94: float = NAN  # by Lausen, Sauerbrei and Schumacher (1994), which is tighter where values are few
    highest_low: float = NAN
    n_low: int = 0
    n_high: int = 0
    note: str = ""


def cutpoint(time: Values, event: Values, marker: Values, *, min_fraction: float = 0.1) -> Cutpoint:
    """The threshold of `marker` that best separates outcomes, leaving at least `min_fraction` on each side.

    `time` is None for a yes/no outcome. The two groups' own log-rank p and hazard ratio are optimistic in these
    patients: report `.p`, and carry the threshold to other patients.
    """
    if not 0 < min_fraction < 0.5:
        raise InputError(f"min_fraction is {min_fraction}. It must be above 0 and below 0.5.")
    follow_up, event, marker = complete(time=time, event=event, marker=marker)
    scores, n = event.astype(float) if time is None else _logrank_scores(follow_up, event), len(event)
    if not event.any() or np.ptp(scores) < 1e-12:
        return Cutpoint(note=not_estimable("every patient has the same outcome") if event.any() else too_few(0))
    values, position, counts = np.unique(marker, return_inverse=True, return_counts=True)
    low = np.cumsum(counts)
    allowed = np.flatnonzero((low >= math.floor(n * min_fraction)) & (low <= math.floor(n * (1 - min_fraction))))
    if not len(allowed):
        return Cutpoint(note=not_estimable(f"no value leaves {min_fraction:.0%} of patients on each side"))
    m, sums = low[allowed].astype(float), np.cumsum(np.bincount(position, scores - scores.mean()))[allowed]
    statistics = abs(sums) / np.sqrt(m * (n - m) / n * scores.var(ddof=1))
    best, b = allowed[np.argmax(statistics >= statistics.max() * (1 - 1e-12))], float(statistics.max())
    corrected = _lau92(b, min_fraction), _lau94(b, m, n)
    return Cutpoint(float(values[best + 1]), b, *corrected, float(values[best]), int(low[best]), int(n - low[best]))


def _logrank_scores(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    distinct, at_risk, leaving, (deaths,) = tally(time, event)
    return event - np.cumsum(deaths / (at_risk - leaving + 1))[np.searchsorted(distinct, time)]


def _lau92(b: float, fraction: float) -> float:
    if b < 1:
        return 1.0
    density = math.exp(-b * b / 2) / math.sqrt(2 * math.pi)
    return min(4 * density / b + density * (b - 1 / b) * 2 * math.log((1 - fraction) / fraction), 1.0)


def _lau94(b: float, m: np.ndarray, n: int) -> float:
    t = np.sqrt(1 - m[:-1] * (n - m[1:]) / ((n - m[:-1]) * m[1:]))
    return min(normal_p(b) + math.exp(-b * b / 2) / math.pi * float(np.sum(t - (b * b / 4 - 1) * t**3 / 6)), 1.0)
