"""Immune estimates against groups and biomarkers. Ranks are taken within strata, so a hospital cannot confound them."""

import numpy as np
import pandas as pd
from scipy import special

from trigone import stats
from trigone.core.progress import Progress, silent
from trigone.rna.design import shortage
from trigone.stats.estimate import NAN, normal_p, not_estimable, too_few

_QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
_LEAST_DF = 4
_CONSTANT = not_estimable("the values do not vary")


def centred_ranks(values: pd.DataFrame, strata: pd.Series | None = None) -> pd.DataFrame:
    """Each value's rank among those of its stratum, between −½ and ½."""
    within = values.groupby(_strata(strata, values.index).to_numpy())
    return within.rank() / (within.transform("count") + 1) - 0.5


def _strata(strata: pd.Series | None, index: pd.Index) -> pd.Series:
    return pd.Series(0 if strata is None else pd.factorize(strata.reindex(index))[0], index)


def compare_estimates(estimates: pd.DataFrame, groups: pd.Series, strata: pd.Series | None = None) -> pd.DataFrame:
    """A row for each column of `estimates`, between the "low" and "high" of `groups`.

    The test is Wilcoxon's, or van Elteren's over several strata. `higher` is the chance that a high patient's value
    exceeds that of a low one of the same stratum, with ties as half.
    """
    estimates = estimates[estimates.index.isin(groups.dropna().index)]
    high, strata = groups.reindex(estimates.index) == "high", _strata(strata, estimates.index)
    ranks, rows = centred_ranks(estimates, strata), []
    for name, column in estimates.items():
        known, row = column.notna(), {"cell_type": name}
        for side, values in {"low": column[known & ~high], "high": column[known & high]}.items():
            row |= {f"{side}_n": len(values)} | {f"{side}_{key}": values.quantile(q) for key, q in _QUARTILES.items()}
        higher, p, note = _rank_test(column[known], ranks[name][known], high[known], strata[known])
        rows.append(row | {"higher": higher, "p": p, "fdr": NAN, "note": note})
    return pd.DataFrame(rows).assign(fdr=lambda table: stats.fdr(table["p"]))


def _rank_test(values: pd.Series, ranks: pd.Series, high: pd.Series, strata: pd.Series) -> tuple[float, float, str]:
    if note := shortage(high.to_numpy(bool)):
        return NAN, NAN, note
    size, highs, squares = (np.bincount(strata + 1, weights) for weights in (None, high, ranks**2))
    if not (pairs := highs * (size - highs)).any():
        return NAN, NAN, not_estimable("no cohort or batch has both groups")
    if not (variance := np.sum(pairs * squares / np.maximum(size * (size - 1), 1))):
        return NAN, NAN, _CONSTANT
    total = ranks[high].sum()
    p = stats.wilcoxon(values[high], values[~high]).p if strata.nunique() == 1 else normal_p(total / variance**0.5)
    return 0.5 + total / np.sum(pairs / (size + 1)), p, ""


def correlate_estimates(
    estimates: pd.DataFrame, biomarkers: pd.DataFrame, strata: pd.Series | None = None, *, progress: Progress = silent
) -> pd.DataFrame:
    """Spearman's `rho` of each biomarker with each column of `estimates`, within strata, with the t test's p.

    Patients who lack any estimate are left out. The FDR runs over all pairs.
    """
    estimates, tables = estimates.dropna(), []
    biomarkers, strata = biomarkers.reindex(estimates.index), _strata(strata, estimates.index)
    for done, (name, values) in enumerate(biomarkers.items()):
        known = values.notna()
        ranks = centred_ranks(pd.DataFrame(np.c_[estimates, values], estimates.index)[known], strata).to_numpy()
        df, lengths = known.sum() - strata[known].nunique() - 1, np.linalg.norm(ranks, axis=0)
        usable = (scale := lengths[:-1] * lengths[-1]) * (df >= _LEAST_DF) > 0
        rho = (ranks[:, -1] @ ranks[:, :-1] / np.where(usable, scale, NAN)).clip(-1, 1)
        note = np.where(usable, "", _CONSTANT if df >= _LEAST_DF else too_few(int(known.sum()), "patients"))
        found = {"n": known.sum(), "rho": rho, "p": special.betainc(df / 2, 0.5, 1 - rho**2), "fdr": NAN, "note": note}
        tables.append(pd.DataFrame({"biomarker": name, "cell_type": estimates.columns, **found}))
        progress("Correlating", done + 1, biomarkers.shape[1])
    return pd.concat(tables, ignore_index=True).assign(fdr=lambda table: stats.fdr(table["p"]))
