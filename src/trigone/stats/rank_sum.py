"""The Wilcoxon rank-sum test with the Hodges-Lehmann shift, as R's `wilcox.test(conf.int = TRUE)`."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trigone.stats.arrays import Values, complete
from trigone.stats.estimate import NAN, Estimate, Z, normal_p, not_estimable, too_few
from trigone.stats.pairs import share_below


@dataclass(frozen=True)
class RankSum(Estimate):
    """`estimate` is the median of all differences x - y, and `statistic` is R's W."""

    statistic: float = NAN
    exact: bool = False


def wilcoxon(x: Values, y: Values) -> RankSum:
    """Whether `x` tends to differ from `y`, and by how much.

    Exact without ties and under 50 a group; otherwise normal, corrected for ties and continuity.
    """
    x, y = np.sort(complete(x=x)[0]), np.sort(complete(y=y)[0])
    m, n, tied = len(x), len(y), _ties(np.concatenate([x, y]))
    if not m or not n:
        return RankSum(n=m + n, note=too_few(0, "patients in one group"))
    if x[0] == x[-1] == y[0] == y[-1]:
        return RankSum(n=m + n, note=not_estimable("the same value in every patient"))
    w = round(2 * n * share_below(x, y).sum()) / 2
    if exact := max(m, n) < 50 and not tied:
        cumulative = _null_distribution(m, n)
        p, k = min(2 * float(cumulative[int(min(w, m * n - w))]), 1.0), int(np.searchsorted(cumulative, 0.025 - 1e-12))
    else:
        p = normal_p(max(abs(w - m * n / 2) - 0.5, 0) / _spread(m, n, tied))
        k = math.ceil(m * n / 2 - 0.5 - Z * _spread(m, n, _ties(x) + _ties(y)))  # a shift breaks ties across groups
    note, k = "" if k > 0 else "the interval is short of 95%: too few patients", max(k, 1)
    positions = k, (m * n + 1) // 2, m * n // 2 + 1, m * n + 1 - k
    low, below, above, high = (_kth_difference(x, -y[::-1], position) for position in positions)
    return RankSum((below + above) / 2, low, high, p=p, n=m + n, note=note, statistic=w, exact=exact)


def _ties(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return float(np.sum(counts**3 - counts))


def _spread(m: int, n: int, ties: float) -> float:
    return math.sqrt(m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))))


@lru_cache(maxsize=64)
def _null_distribution(m: int, n: int) -> np.ndarray:
    """P(W <= w) for each w, from counting the sets of m ranks that have each sum."""
    least = m * (m + 1) // 2
    ways = np.zeros((m + 1, least + m * n + 1))
    ways[0, 0] = 1
    for rank in range(1, m + n + 1):
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return np.cumsum(ways[m, least:]) / ways[m].sum()


def _kth_difference(x: np.ndarray, negated: np.ndarray, k: int) -> float:
    """The k-th smallest of all x + negated, both sorted: halve the range until few enough sums are left to list."""
    start, stop = np.zeros(len(x), dtype=int), np.full(len(x), len(negated))
    while True:
        sizes = stop - start
        if sizes.sum() <= 4 * (len(x) + len(negated)):
            columns = np.arange(sizes.sum()) + np.repeat(stop - np.cumsum(sizes), sizes)
            return float(np.sort(np.repeat(x, sizes) + negated[columns])[k - 1 - start.sum()])
        rows = sizes > 0
        low, high = (x[rows] + negated[start[rows]]).min(), (x[rows] + negated[stop[rows] - 1]).max()
        reach = np.searchsorted(negated, (low + high) / 2 - x, side="right").clip(start, stop)
        if (reach == start).all() or (reach == stop).all():  # what is left is equal, but for rounding
            return float(high)
        start, stop = (start, reach) if reach.sum() >= k else (reach, stop)
