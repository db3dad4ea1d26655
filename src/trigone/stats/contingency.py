"""Fisher's exact test of a table of counts, as R's `fisher.test`."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import gammaln

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, categories, known
from trigone.stats.estimate import NAN, Estimate, not_estimable

_SLACK = 1e-7  # R's allowance for rounding, when a table is as probable as the observed one
_BUDGET = 3_000_000  # partial tables that an exact p may list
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
        from scipy.stats.contingency import odds_ratio

        result = odds_ratio(self.counts)
        low, high = result.confidence_interval()
        return Estimate(float(result.statistic), float(low), float(high), p=self.p, n=int(self.counts.sum()))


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
    """Fill the columns one by one, merging partial tables that leave the same row totals (Mehta and Patel)."""
    rows, columns = table.sum(axis=1), np.sort(table.sum(axis=0))
    constant, limit = gammaln(table.sum() + 1) + _weight(rows) + _weight(columns), _weight(table.ravel()) + _SLACK
    nodes, work, p = {tuple(rows): np.zeros(1)}, 0, 0.0
    for total in columns[:-2]:
        following = defaultdict(list)
        for left, past in nodes.items():
            cells = _fillings(np.array(left), total)
            work = _within_budget(work + len(cells) * (len(past) + 30))
            for rest, weight in zip(np.sort(left - cells).tolist(), _weight(cells), strict=True):
                following[tuple(rest)].append(past + weight)
        nodes = {left: np.concatenate(parts) for left, parts in following.items()}
    for left, past in nodes.items():
        cells = _fillings(np.array(left), columns[-2])
        work = _within_budget(work + len(cells))
        endings = np.sort(_weight(cells) + _weight(left - cells))
        mass = np.append(-np.inf, np.logaddexp.accumulate(endings))
        p += np.exp(past + mass[np.searchsorted(endings, limit - past, side="right")] - constant).sum()
    return float(p)


def _fillings(left: np.ndarray, total: int) -> np.ndarray:
    """Every column that sums to `total` and stays within the row totals `left`."""
    cells = np.zeros((1, 0), dtype=int)
    for i, room in enumerate(left):
        needed = total - cells.sum(axis=1)
        least = np.maximum(needed - left[i + 1 :].sum(), 0)
        options = np.minimum(needed, room) - least + 1
        chosen = np.arange(_within_budget(options.sum())) + np.repeat(least + options - np.cumsum(options), options)
        cells = np.column_stack([np.repeat(cells, options, axis=0), chosen])
    return cells


def _within_budget(work: int) -> int:
    if work > _BUDGET:
        raise OverflowError
    return work


def _simulated(table: np.ndarray, seed: int) -> float:
    from scipy.stats import random_table

    tables, limit = random_table(table.sum(axis=1), table.sum(axis=0), seed=seed), _weight(table.ravel()) + _SLACK
    batches = (tables.rvs(1000).reshape(1000, -1) for _ in range(_DRAWS // 1000))
    return (1 + sum(int((_weight(batch) <= limit).sum()) for batch in batches)) / (1 + _DRAWS)
