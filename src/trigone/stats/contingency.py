"""Fisher's exact test of a table of counts, as R's `fisher.test`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import gammaln, softmax, xlogy

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, categories, known
from trigone.stats.estimate import NAN, Estimate, not_estimable

_SLACK = 1e-7  # R's allowance for rounding, when a table is as probable as the observed one
_BUDGET = 2_000_000  # partial tables that an exact p may hold at once
_DRAWS = 100_000


@dataclass(frozen=True)
class Fisher:
    """The test of `counts`, whose empty rows and columns are gone. `note` says if `p` is simulated or missing."""

    counts: np.ndarray
    p: float = NAN
    note: str = ""

    @cached_property
    def odds_ratio(self) -> Estimate:
        """The conditional maximum-likelihood odds ratio of a 2 × 2 table. An empty cell makes it 0 or infinite."""
        if self.counts.shape != (2, 2):
            return Estimate(note=self.note or not_estimable("the table is not 2 × 2"))
        value, low, high = _conditional_odds(self.counts)
        return Estimate(value, low, high, p=self.p, n=int(self.counts.sum()))


def crosstab(rows: Values, columns: Values, *, missing: Literal["drop", "category"] = "drop") -> np.ndarray:
    """Counts by the levels of both. With `missing="category"`, patients who lack `rows` form a last row."""
    (row, row_levels), (column, column_levels) = categories(rows), categories(columns)
    if missing == "category":
        row = np.nan_to_num(row, nan=len(row_levels))
    counts, keep = np.zeros((len(row_levels) + (missing == "category"), len(column_levels)), int), known([row, column])
    np.add.at(counts, (row[keep].astype(int), column[keep].astype(int)), 1)
    return counts


def fisher(counts: Values, *, seed: int = 0) -> Fisher:
    """The total probability of tables with the same margins that are no more probable than `counts`.

    It is exact unless there are too many tables to list; then it is estimated from seeded random ones.
    """
    table = np.asarray(counts, dtype=float)
    if table.ndim != 2 or not np.isfinite(table).all() or (table < 0).any() or (table % 1).any():
        raise InputError("Fisher's test needs a two-way table of whole, non-negative counts.")
    table = table[table.any(axis=1)][:, table.any(axis=0)].astype(int)
    if min(table.shape) < 2:
        return Fisher(table, note=not_estimable("every patient is in one category"))
    try:
        return Fisher(table, min(_exact(table if len(table) <= len(table.T) else table.T), 1.0))
    except OverflowError:
        return Fisher(table, _simulated(table, seed), f"p is estimated from {_DRAWS:,} random tables")


def _weight(cells: np.ndarray) -> np.ndarray:
    """The part of a table's log probability that depends on these cells, summed over the last axis."""
    return -gammaln(cells + 1).sum(axis=-1)


def _exact(table: np.ndarray) -> float:
    """Fill the columns one by one (Mehta and Patel's network).

    A partial table is what is `left` of the row totals, its weight so far, and how many `ways` lead to both. One that
    cannot end up more probable than the observed table is counted at once, with all its endings.
    """
    rows, columns = table.sum(axis=1), np.sort(table.sum(axis=0))
    constant, limit = _all_endings(rows, columns), _weight(table.ravel()) + _SLACK
    left, past, ways, p = rows[None], np.zeros(1), np.ones(1), 0.0
    for i, total in enumerate(columns[:-2]):
        parent, cells = _fillings(left, total)
        left, past, ways = np.sort(left[parent] - cells), past[parent] + _weight(cells), ways[parent]
        done = past + _best_ending(left, columns[i + 1 :]) <= limit
        p += ways[done] @ np.exp(past[done] + _all_endings(left[done], columns[i + 1 :]) - constant)
        left, past, ways = _merged(left[~done], past[~done], ways[~done])
    starts, work = np.flatnonzero(np.diff(left, axis=0, prepend=-1).any(axis=1)), 0
    for node in (slice(*bounds) for bounds in pairwise([*starts, len(left)])):
        cells = _fillings(left[node][:1], columns[-2])[1]
        work += len(cells)
        _within_budget(work // 5)  # these take time, but no memory
        endings = np.sort(_weight(cells) + _weight(left[node][0] - cells))
        mass = np.append(-np.inf, np.logaddexp.accumulate(endings))
        p += ways[node] @ np.exp(past[node] + mass[np.searchsorted(endings, limit - past[node], "right")] - constant)
    return float(p)


def _all_endings(left: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The log of the summed weights of all ways to fill `columns`."""
    return gammaln(columns.sum() + 1) + _weight(left) + _weight(columns)


def _best_ending(left: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """No ending weighs more than this: each cell at the mode of a Poisson count with its expected value."""
    bound, counts = np.zeros(len(left)), np.arange(left.max() + 1)
    for share in columns / columns.sum():
        mode, expected = np.floor(counts * share), counts * share
        bound += (xlogy(mode - expected, expected) - gammaln(mode + 1))[left].sum(axis=1)
    return bound


def _merged(left: np.ndarray, past: np.ndarray, ways: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Equal partial tables as one, sorted by what is left."""
    keys = np.column_stack([np.round(past * 1e9), left])
    order = np.lexsort(keys.T)
    first = np.flatnonzero(np.diff(keys[order], axis=0, prepend=np.inf).any(axis=1))
    return left[order[first]], past[order[first]], np.add.reduceat(ways[order], first)


def _fillings(left: np.ndarray, total: int) -> tuple[np.ndarray, np.ndarray]:
    """Every column that sums to `total` and stays within a row of `left`: that row's number, and the cells."""
    parent, cells = np.arange(len(left)), np.zeros((len(left), 0), dtype=int)
    for i in range(left.shape[1]):
        needed = total - cells.sum(axis=1)
        least = np.maximum(needed - left[:, i + 1 :].sum(axis=1)[parent], 0)
        options = np.minimum(needed, left[parent, i]) - least + 1
        chosen = np.arange(_within_budget(options.sum())) + np.repeat(least + options - np.cumsum(options), options)
        parent, cells = np.repeat(parent, options), np.column_stack([np.repeat(cells, options, axis=0), chosen])
    return parent, cells


def _within_budget(work: int) -> int:
    if work > _BUDGET:
        raise OverflowError
    return work


def _simulated(table: np.ndarray, seed: int) -> float:
    from scipy.stats import random_table

    tables, limit = random_table(table.sum(axis=1), table.sum(axis=0), seed=seed), _weight(table.ravel()) + _SLACK
    batches = (tables.rvs(1000).reshape(1000, -1) for _ in range(_DRAWS // 1000))
    return (1 + sum(int((_weight(batch) <= limit).sum()) for batch in batches)) / (1 + _DRAWS)


def _conditional_odds(table: np.ndarray) -> tuple[float, float, float]:
    """The estimate and its exact limits. SciPy's give the same, but take seconds with tens of thousands of patients."""
    from scipy.optimize import brentq

    (a, b), (c, d) = table
    shift = np.arange(-min(a, d), min(b, c) + 1)  # of the first cell, in the tables with these margins
    weight = _weight(table.ravel() + shift[:, None] * [1, -1, -1, 1])

    def odds_at(values: np.ndarray, mean: float) -> float:
        return float(np.exp(brentq(lambda log: softmax(weight + log * shift) @ values - mean, -60, 60)))

    low, high = odds_at(shift >= 0, 0.025) if a and d else 0.0, odds_at(shift <= 0, 0.025) if b and c else np.inf
    return odds_at(shift, 0) if table.all() else np.inf if low else 0.0, low, high
