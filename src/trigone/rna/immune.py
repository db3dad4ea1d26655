"""Tests of immune estimates by group and against biomarkers, on ranks within strata such as hospitals."""

import numpy as np
import pandas as pd
from scipy import special

from trigone import stats
from trigone.core.progress import Progress, silent
from trigone.rna.design import require_levels, too_small_note
from trigone.stats.estimate import NAN, normal_p, not_estimable, too_few

_QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
_MIN_DF = 4
_CONSTANT = not_estimable("the values do not vary")


def centred_ranks(values: pd.DataFrame, strata: pd.Series | None = None) -> pd.DataFrame:
    """Each value's rank among those of its stratum, between −½ and ½."""
    within = values.groupby(_strata(strata, values.index).to_numpy())
    return within.rank() / (within.transform("count") + 1) - 0.5


def _strata(strata: pd.Series | None, index: pd.Index) -> pd.Series:
    return pd.Series(0 if strata is None else pd.factorize(strata.reindex(index))[0], index)


def compare_estimates(estimates: pd.DataFrame, groups: pd.Series, strata: pd.Series | None = None) -> pd.DataFrame:
    """Compare each cell type's estimates between a low and a high group.

    The test is the two-sided Wilcoxon rank-sum test or, with several strata, van Elteren's test.

    Parameters
    ----------
    estimates : pandas.DataFrame
        A row for each sample and a column for each cell type, such as the `estimates` of `cibersort`.
    groups : pandas.Series
        "low" or "high", indexed by sample. A sample without a group is excluded.
    strata : pandas.Series, optional
        Each sample's stratum, such as its hospital or batch. Values are ranked within strata. Samples without a
        stratum form one of their own.

    Returns
    -------
    pandas.DataFrame
        A row for each cell type, with `cell_type`; `low_n`, `low_q1`, `low_median` and `low_q3`, and the same four
        for `high`; `higher`; `p`; `fdr` (Benjamini-Hochberg, over the cell types); and `note`, which says why a test
        is not estimable. `higher` is the probability that a value in the high group exceeds one in the low group of
        the same stratum, with ties counted as half.
    """
    require_levels(groups, ("low", "high"))
    estimates = estimates[estimates.index.isin(groups.dropna().index)]
    high = groups.reindex(estimates.index) == "high"
    strata = _strata(strata, estimates.index)
    ranks = centred_ranks(estimates, strata)
    rows = []
    for name, column in estimates.items():
        known = column.notna()
        row = {"cell_type": name}
        for side, values in {"low": column[known & ~high], "high": column[known & high]}.items():
            row |= {f"{side}_n": len(values)} | {f"{side}_{key}": values.quantile(q) for key, q in _QUARTILES.items()}
        higher, p, note = _rank_test(column[known], ranks[name][known], high[known], strata[known])
        rows.append(row | {"higher": higher, "p": p, "fdr": NAN, "note": note})
    return pd.DataFrame(rows).assign(fdr=lambda table: stats.fdr(table["p"]))


def _rank_test(values: pd.Series, ranks: pd.Series, high: pd.Series, strata: pd.Series) -> tuple[float, float, str]:
    if note := too_small_note(high.to_numpy(bool)):
        return NAN, NAN, note
    size, highs, squares = (np.bincount(strata + 1, weights) for weights in (None, high, ranks**2))
    pairs = highs * (size - highs)
    if not pairs.any():
        return NAN, NAN, not_estimable("no cohort or batch has both groups")
    variance = np.sum(pairs * squares / np.maximum(size * (size - 1), 1))
    if not variance:
        return NAN, NAN, _CONSTANT
    total = ranks[high].sum()
    p = stats.wilcoxon(values[high], values[~high]).p if strata.nunique() == 1 else normal_p(total / variance**0.5)
    return 0.5 + total / np.sum(pairs / (size + 1)), p, ""


def correlate_estimates(
    estimates: pd.DataFrame, biomarkers: pd.DataFrame, strata: pd.Series | None = None, *, progress: Progress = silent
) -> pd.DataFrame:
    """Calculate Spearman's correlation of each biomarker with each cell type's estimates.

    Parameters
    ----------
    estimates : pandas.DataFrame
        A row for each sample and a column for each cell type. A sample with any missing estimate is excluded.
    biomarkers : pandas.DataFrame
        A column for each biomarker, indexed like `estimates`. A missing value excludes the sample for that biomarker.
    strata : pandas.Series, optional
        Each sample's stratum, such as its hospital or batch. Values are ranked within strata. Samples without a
        stratum form one of their own.
    progress : callable, optional
        Called with the task's name, the work done and the total.

    Returns
    -------
    pandas.DataFrame
        A row for each pair, with `biomarker`, `cell_type`, `n`, `rho`, `p` (from the two-sided t test), `fdr`
        (Benjamini-Hochberg, over all pairs) and `note`, which says why a correlation is not estimable.
    """
    estimates = estimates.dropna()
    biomarkers = biomarkers.reindex(estimates.index)
    strata = _strata(strata, estimates.index)
    tables = []
    for done, (name, values) in enumerate(biomarkers.items()):
        known = values.notna()
        ranks = centred_ranks(pd.DataFrame(np.c_[estimates, values], estimates.index)[known], strata).to_numpy()
        df = known.sum() - strata[known].nunique() - 1
        lengths = np.linalg.norm(ranks, axis=0)
        scale = lengths[:-1] * lengths[-1]
        usable = (scale > 0) & (df >= _MIN_DF)
        rho = (ranks[:, -1] @ ranks[:, :-1] / np.where(usable, scale, NAN)).clip(-1, 1)
        note = np.where(usable, "", _CONSTANT if df >= _MIN_DF else too_few(int(known.sum()), "patients"))
        found = {"n": known.sum(), "rho": rho, "p": special.betainc(df / 2, 0.5, 1 - rho**2), "fdr": NAN, "note": note}
        tables.append(pd.DataFrame({"biomarker": name, "cell_type": estimates.columns, **found}))
        progress("Correlating", done + 1, biomarkers.shape[1])
    return pd.concat(tables, ignore_index=True).assign(fdr=lambda table: stats.fdr(table["p"]))
