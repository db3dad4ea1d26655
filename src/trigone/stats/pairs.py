"""Counting pairs of patients without listing them."""

import numpy as np


class Dominance:
    """Sums, for each query, the weights of the first `prefix` items whose rank is below the query's rank.

    An equal rank counts half. The structure is a wavelet matrix, with one stable partition of the items per bit of the
    ranks, so the work is n log n. The partitions do not depend on the weights, so a bootstrap computes them once.
    """

    def __init__(self, ranks: np.ndarray, prefix: np.ndarray, query_ranks: np.ndarray) -> None:
        self.levels = []
        order = np.arange(len(ranks))
        start = np.zeros_like(prefix)
        stop = prefix
        for bit in reversed(range(int(max(ranks.max(initial=0), query_ranks.max(initial=0))).bit_length())):
            is_set, above = (ranks[order] >> bit & 1) == 1, (query_ranks >> bit & 1) == 1
            clear = np.append(0, np.cumsum(~is_set))
            self.levels.append((order[~is_set], np.flatnonzero(above), clear[start[above]], clear[stop[above]]))
            start, stop = (np.where(above, clear[-1] + end - clear[end], clear[end]) for end in (start, stop))
            order = np.concatenate([order[~is_set], order[is_set]])
        self.ties = order, start, stop

    def below(self, weights: np.ndarray) -> np.ndarray:
        """Return the sum for each query. `weights` has a row per item, and may have a column per resample."""
        order, start, stop = self.ties
        running = running_sum(weights[order])
        total = (running[stop] - running[start]) / 2
        for items, queries, start, stop in self.levels:
            running = running_sum(weights[items])
            total[queries] += running[stop] - running[start]
        return total


def running_sum(values: np.ndarray) -> np.ndarray:
    """Row i is the sum of the first i rows of `values`."""
    running = np.zeros((len(values) + 1, *values.shape[1:]), dtype=values.dtype)
    np.cumsum(values, axis=0, out=running[1:])
    return running


def proportion_below(values: np.ndarray, others: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return, for each of `values`, the weighted proportion of `others` that are lower. Ties count half."""
    order = np.argsort(others)
    running = np.arange(len(others) + 1) if weights is None else running_sum(weights[order])
    left, right = np.searchsorted(others[order], values), np.searchsorted(others[order], values, side="right")
    return (running[left] + running[right]) / 2 / running[-1]
