"""Contingency tables and Fisher's exact test, as in R's `fisher.test`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import gammaln, softmax, xlogy

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, categories, known, require_choice
from trigone.stats.estimate import NAN, Estimate, not_estimable

_TOLERANCE = 1e-7  # R's tolerance for deciding that a table is as probable as the observed one
_BUDGET = 2_000_000  # the most partial tables that the exact test may hold at once
_DRAWS = 100_000


@dataclass(frozen=True)
class Fisher:
    """The result of `fisher`. `counts` has no empty rows or columns. `note` says if `p` is simulated or missing."""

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
    """Count the patients in each combination of two categorical variables.

    Levels are in sorted order, or in their own order if the variable is a pandas categorical. The counterpart in R is
    `table`.

    Parameters
    ----------
    rows : array-like of shape (n,)
        Each patient's level of the row variable.
    columns : array-like of shape (n,)
        Each patient's level of the column variable. Patients for whom it is missing are always excluded.
    missing : {"drop", "category"}, default "drop"
        Whether patients with a missing value in `rows` are excluded, or counted in an extra last row.

    Returns
    -------
    ndarray of int
        The counts, with one row per level of `rows` and one column per level of `columns`.

    Examples
    --------
    >>> from trigone import stats
    >>> stats.crosstab(["II", "III", "III", None], [0, 1, 1, 0], missing="category").tolist()
    [[1, 0], [0, 2], [1, 0]]
    """
    require_choice("missing", missing, "drop", "category")
    (row, row_levels), (column, column_levels) = categories(rows), categories(columns)
    row_count = len(row_levels)
    if missing == "category":
        row = np.nan_to_num(row, nan=len(row_levels))
        row_count += 1
    counts = np.zeros((row_count, len(column_levels)), int)
    keep = known([row, column])
    np.add.at(counts, (row[keep].astype(int), column[keep].astype(int)), 1)
    return counts


def fisher(counts: Values, *, seed: int = 0) -> Fisher:
    """Test a two-way table of counts for independence, by Fisher's exact test.

    The two-sided p-value is the total probability of the tables that have the same margins as `counts` and are no more
    probable. The test assumes independent patients, each counted once. Empty rows and columns are ignored.

    Parameters
    ----------
    counts : array-like of shape (rows, columns)
        Non-negative whole numbers, such as the result of `crosstab`. Missing counts are refused.
    seed : int, default 0
        Random seed. It is used only if there are too many tables to enumerate. The p-value is then estimated from
        100,000 random tables.

    Returns
    -------
    Fisher
        An object with the attributes `p`, `counts` (without empty rows and columns), `note` (which says if `p` is
        simulated or not estimable) and `odds_ratio`. For a 2 × 2 table [[a, b], [c, d]], `odds_ratio` is an `Estimate`
        of the conditional maximum-likelihood odds ratio, which is above 1 if ad > bc, with its exact 95% CI. A count of
        0 makes it 0 or infinite.

    Notes
    -----
    The counterpart in R is `fisher.test`, which finds the odds ratio and its confidence interval only to about 0.5%.

    Examples
    --------
    >>> from trigone import stats
    >>> test = stats.fisher([[8, 2], [1, 5]])
    >>> round(test.p, 3), round(test.odds_ratio.estimate, 1)
    (0.035, 15.5)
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
    """Compute the exact p-value by filling the columns one at a time (Mehta and Patel's network algorithm).

    A partial table consists of the remaining row totals (`left`), its weight so far (`past`), and the number of `ways`
    to reach both. If no completion of a partial table can be more probable than the observed table, all of its
    completions are counted at once.
    """
    rows = table.sum(axis=1)
    columns = np.sort(table.sum(axis=0))
    constant = _all_completions(rows, columns)
    limit = _weight(table.ravel()) + _TOLERANCE
    left = rows[None]
    past = np.zeros(1)
    ways = np.ones(1)
    p = 0.0
    for i, total in enumerate(columns[:-2]):
        parent, cells = _fillings(left, total)
        left = np.sort(left[parent] - cells)
        past = past[parent] + _weight(cells)
        ways = ways[parent]
        done = past + _best_completion(left, columns[i + 1 :]) <= limit
        p += ways[done] @ np.exp(past[done] + _all_completions(left[done], columns[i + 1 :]) - constant)
        left, past, ways = _merged(left[~done], past[~done], ways[~done])
    starts = np.flatnonzero(np.diff(left, axis=0, prepend=-1).any(axis=1))
    work = 0
    for start, stop in pairwise([*starts, len(left)]):
        node = slice(start, stop)
        cells = _fillings(left[node][:1], columns[-2])[1]
        work += len(cells)
        _within_budget(work // 5)  # these take time, but no memory
        completions = np.sort(_weight(cells) + _weight(left[node][0] - cells))
        mass = np.append(-np.inf, np.logaddexp.accumulate(completions))
        p += ways[node] @ np.exp(
            past[node] + mass[np.searchsorted(completions, limit - past[node], "right")] - constant
        )
    return float(p)


def _all_completions(left: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the log of the summed weights of all ways to fill `columns`."""
    return gammaln(columns.sum() + 1) + _weight(left) + _weight(columns)


def _best_completion(left: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return an upper bound on the weight of any completion, with each cell at the mode of its Poisson count."""
    bound = np.zeros(len(left))
    counts = np.arange(left.max() + 1)
    for fraction in columns / columns.sum():
        mode = np.floor(counts * fraction)
        expected = counts * fraction
        bound += (xlogy(mode - expected, expected) - gammaln(mode + 1))[left].sum(axis=1)
    return bound


def _merged(left: np.ndarray, past: np.ndarray, ways: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge equal partial tables, and sort them by their remaining row totals."""
    keys = np.column_stack([np.round(past * 1e9), left])
    order = np.lexsort(keys.T)
    first = np.flatnonzero(np.diff(keys[order], axis=0, prepend=np.inf).any(axis=1))
    return left[order[first]], past[order[first]], np.add.reduceat(ways[order], first)


def _fillings(left: np.ndarray, total: int) -> tuple[np.ndarray, np.ndarray]:
    """List every column that sums to `total` and fits within a row of `left`: the row's number, and the cells."""
    parent = np.arange(len(left))
    cells = np.zeros((len(left), 0), dtype=int)
    for i in range(left.shape[1]):
        needed = total - cells.sum(axis=1)
        least = np.maximum(needed - left[:, i + 1 :].sum(axis=1)[parent], 0)
        options = np.minimum(needed, left[parent, i]) - least + 1
        chosen = np.arange(_within_budget(options.sum())) + np.repeat(least + options - np.cumsum(options), options)
        parent = np.repeat(parent, options)
        cells = np.column_stack([np.repeat(cells, options, axis=0), chosen])
    return parent, cells


def _within_budget(work: int) -> int:
    if work > _BUDGET:
        raise OverflowError
    return work


def _simulated(table: np.ndarray, seed: int) -> float:
    from scipy.stats import random_table

    tables = random_table(table.sum(axis=1), table.sum(axis=0), seed=seed)
    limit = _weight(table.ravel()) + _TOLERANCE
    batches = (tables.rvs(1000).reshape(1000, -1) for _ in range(_DRAWS // 1000))
    return (1 + sum(int((_weight(batch) <= limit).sum()) for batch in batches)) / (1 + _DRAWS)


def _conditional_odds(table: np.ndarray) -> tuple[float, float, float]:
    """Return the conditional odds ratio and its exact confidence interval.

    SciPy gives the same values, but takes seconds with tens of thousands of patients.
    """
    from scipy.optimize import brentq

    (a, b), (c, d) = table
    shift = np.arange(-min(a, d), min(b, c) + 1)  # the possible changes in the first cell, given the margins
    weight = _weight(table.ravel() + shift[:, None] * [1, -1, -1, 1])

    def odds_at(values: np.ndarray, mean: float) -> float:
        return float(np.exp(brentq(lambda log: softmax(weight + log * shift) @ values - mean, -60, 60)))

    low = odds_at(shift >= 0, 0.025) if a and d else 0.0
    high = odds_at(shift <= 0, 0.025) if b and c else np.inf
    if table.all():
        return odds_at(shift, 0), low, high
    estimate = np.inf if low else 0.0
    return estimate, low, high
