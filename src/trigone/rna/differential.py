"""Differential expression by edgeR's quasi-likelihood method (Lund et al. 2012; Chen, Lun and Smyth 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from trigone import stats
from trigone.core.arrays import Floats
from trigone.core.errors import InputError
from trigone.core.progress import Progress, silent
from trigone.core.text import quoted
from trigone.core.threads import cores, map_ahead
from trigone.rna.design import design_of, require_levels
from trigone.rna.dispersion import GRID, adjusted_likelihoods, dispersion_at
from trigone.rna.scale import check_counts
from trigone.stats.estimate import NAN, too_few

COLUMNS = ["log2_fold", "log2_cpm", "dispersion", "f", "p", "fdr"]
_TASK = "Differential expression"
_CACHED_VALUES, _FITTED_VALUES = 32_000, 2_000_000  # in a block of genes
_MIN_GENES = 10


@dataclass(frozen=True)
class Differential:
    """The result of `differential_expression`, which describes the fields."""

    genes: pd.DataFrame
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)  # with `group`, `library` and `factor` (TMM's)
    adjusted: tuple[str, ...] = ()
    prior_df: float = NAN
    note: str = ""


def differential_expression(
    counts: pd.DataFrame,
    groups: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    levels: tuple[str, str] = ("low", "high"),
    estimated: bool = False,
    progress: Progress = silent,
) -> Differential:
    """Test each gene for differential expression between two groups, by edgeR's quasi-likelihood method.

    The steps are those of edgeR 3: `filterByExpr` by group, TMM normalisation, `estimateDisp` with the design,
    `glmQLFit` and `glmQLFTest` (Lund et al., 2012; Chen, Lun and Smyth, 2016). It needs the `rna` extra.

    Parameters
    ----------
    counts : pandas.DataFrame
        Raw read counts, with a row for each gene and a column for each sample.
    groups : pandas.Series
        Each sample's group, which is one of `levels`, indexed by sample. A sample without a group is excluded.
    covariates : pandas.DataFrame, optional
        Numeric or categorical variables to adjust for, indexed by sample. A sample with a missing value is excluded.
    levels : tuple of str, default ("low", "high")
        The reference group, then the group that is compared with it.
    estimated : bool, default False
        Allow fractional counts, such as the estimated counts of Salmon, kallisto or RSEM.
    progress : callable, optional
        Called with the task's name, the work done and the total.

    Returns
    -------
    Differential
        `genes` has a row for each gene that passed the expression filter. Its columns are `log2_fold` (positive if
        expression is higher in the second of `levels`), `log2_cpm` (average log2 counts per million), `dispersion`
        (the trended estimate), `f`, `p` and `fdr` (Benjamini-Hochberg). `samples` has each analysed sample's
        `library` size, TMM `factor` and `group`. `adjusted` names the covariates in the model, and `prior_df` is the
        prior degrees of freedom. If the comparison is not estimable, `genes` is empty and `note` gives the reason.

    Examples
    --------
    >>> genes = rna.differential_expression(counts, groups, covariates).genes
    >>> significant = genes[(genes["fdr"] < 0.05) & (genes["log2_fold"].abs() > 1)]
    """
    if not find_spec("edgepython"):
        raise InputError('Differential expression needs edgepython: pip install "trigone[rna]".')
    require_levels(groups, levels)
    check_counts(counts, estimated=estimated)
    table = pd.DataFrame(index=counts.columns) if covariates is None else covariates.reindex(counts.columns)
    groups = groups.reindex(counts.columns)[table.notna().all(axis="columns")].dropna()
    design = design_of((groups == levels[1]).to_numpy(bool), table.loc[groups.index])
    no_genes = pd.DataFrame(columns=COLUMNS, index=counts.index[:0], dtype=float)
    if design.note:
        return Differential(no_genes, note=design.note)
    expressed = _expressed(counts[groups.index], design.matrix[:, -1])
    if len(expressed) < _MIN_GENES:
        return Differential(no_genes, note=too_few(len(expressed), "expressed genes"))
    with threadpool_limits(1, "blas"):  # blocks have a thread each
        genes, samples, prior_df = _test(expressed, design.matrix, progress)
    return Differential(genes, samples.assign(group=groups), design.adjusted, prior_df)


def _expressed(counts: pd.DataFrame, group: Floats) -> pd.DataFrame:
    import edgepython as edger

    _refuse_empty(counts)
    return counts[edger.filter_by_expr(counts.to_numpy(float), group=group, max_n_samples=np.inf)]  # edgeR 3 has no cap


def _refuse_empty(counts: pd.DataFrame) -> None:
    empty = counts.columns[~counts.to_numpy().any(axis=0)]
    if len(empty):
        raise InputError(f"There are no reads of the expressed genes in {quoted(empty)}. Remove each such sample.")


def _test(table: pd.DataFrame, design: Floats, progress: Progress) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    import edgepython as edger

    _refuse_empty(table)
    counts = np.ascontiguousarray(table, float)
    progress(_TASK, 0, 1)
    library = counts.sum(axis=0)
    factor = edger.calc_norm_factors(counts)
    offset = np.log(library * factor)
    likelihoods = _likelihoods(counts, design, offset, progress)
    common = edger.WLEB(GRID, likelihoods, trend=False, individual=False)["overall"]
    abundance = edger.ave_log_cpm(counts, lib_size=library * factor, dispersion=dispersion_at(common))
    trend = edger.WLEB(GRID, likelihoods, covariate=abundance, legacy_span=True, individual=False)["trend"]
    genes, prior_df = _f_tests(counts, design, offset, dispersion_at(trend), abundance, progress)
    genes = genes.assign(dispersion=dispersion_at(trend), fdr=stats.fdr(genes["p"])).set_axis(table.index)
    return genes[COLUMNS], pd.DataFrame({"library": library, "factor": factor}, table.columns), prior_df


def _likelihoods(counts: Floats, design: Floats, offset: Floats, progress: Progress) -> Floats:
    blocks = [
        (genes, informative)
        for alike, informative in _zero_patterns(counts, design, offset, progress)
        for genes in _blocks(alike[np.argsort(counts[alike].sum(axis=1))], counts.shape[1], _CACHED_VALUES)
    ]

    def of_block(block: tuple[np.ndarray, np.ndarray]) -> Floats:
        genes, informative = block
        return adjusted_likelihoods(counts[np.ix_(genes, informative)], design[informative], offset[informative])

    likelihoods = np.empty((len(counts), len(GRID)))
    threads = min(cores(), 4)
    for done, found in enumerate(map_ahead(of_block, blocks, threads, 2 * threads)):
        likelihoods[blocks[done][0]] = found
        progress(_TASK, 0.2 + 0.6 * done / len(blocks), 1)
    return likelihoods


def _zero_patterns(
    counts: Floats, design: Floats, offset: Floats, progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of genes, each with the samples that inform their dispersion. A zero that is fitted as zero does not."""
    import edgepython as edger

    informative = counts > 0
    for genes in _blocks(np.flatnonzero(~informative.all(axis=1)), counts.shape[1], _FITTED_VALUES):
        fit = edger.glm_fit(counts[genes], design=design, dispersion=0.05, offset=offset, prior_count=0)
        informative[genes] |= fit["fitted.values"] >= 1e-4
        progress(_TASK, 0.1, 1)
    patterns: dict[bytes, list[int]] = {}
    for gene, row in enumerate(informative):
        patterns.setdefault(row.tobytes(), []).append(gene)
    return ((np.array(genes), informative[genes[0]]) for genes in patterns.values())


def _f_tests(
    counts: Floats, design: Floats, offset: Floats, dispersion: Floats, abundance: Floats, progress: Progress
) -> tuple[pd.DataFrame, float]:
    """Quasi-likelihood F tests. Genes are fitted in blocks, but their variances are moderated all together."""
    import edgepython as edger

    blocks = _blocks(np.arange(len(counts)), counts.shape[1], _FITTED_VALUES)
    fits: list[Any] = []
    tables = []
    for genes in blocks:
        known = {"offset": offset, "dispersion": dispersion[genes], "ave_log_cpm": abundance[genes]}
        fits.append(edger.glm_ql_fit(counts[genes], design=design, legacy=True, **known))
        progress(_TASK, 0.8 + 0.1 * len(fits) / len(blocks), 1)
    deviance, df = (np.concatenate([fit[name] for fit in fits]) for name in ("deviance", "df.residual.zeros"))
    variance = np.divide(deviance.clip(0), df, out=np.zeros(len(df)), where=df > 0)
    squeezed = edger.squeeze_var(variance, df=df, covariate=abundance, legacy=True)
    for genes, fit in zip(blocks, fits, strict=True):
        fit.update({"df.prior": squeezed["df_prior"], "s2.post": squeezed["var_post"][genes]})
        tables.append(edger.glm_ql_ftest(fit, coef=design.shape[1] - 1)["table"])
        progress(_TASK, 0.9 + 0.1 * len(tables) / len(blocks), 1)
    names = {"logFC": "log2_fold", "logCPM": "log2_cpm", "F": "f", "PValue": "p"}
    return pd.concat(tables, ignore_index=True).rename(columns=names), float(squeezed["df_prior"])


def _blocks(genes: np.ndarray, samples: int, values: int) -> list[np.ndarray]:
    """`genes` split into equal blocks, each with at most about `values` counts."""
    return np.array_split(genes, min(-(-len(genes) * samples // values), len(genes))) if len(genes) else []


def directions(genes: pd.DataFrame, fdr: float = 0.05, min_log2_fold: float = 1.0) -> pd.Series:
    """For each gene, "up" or "down" in the high group if it passes both thresholds, and otherwise ""."""
    passed = (genes["fdr"] < fdr) & (genes["log2_fold"].abs() > min_log2_fold)
    return pd.Series(np.where(passed, np.where(genes["log2_fold"] > 0, "up", "down"), ""), genes.index, dtype=object)
