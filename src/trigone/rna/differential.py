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
from trigone.rna.design import design_of
from trigone.rna.dispersion import GRID, adjusted_likelihoods, dispersion_at
from trigone.rna.scale import check_counts
from trigone.stats.estimate import NAN, too_few

COLUMNS = ["log2_fold", "log2_cpm", "dispersion", "f", "p", "fdr"]
_TASK = "Differential expression"
_CACHED_VALUES, _FITTED_VALUES = 32_000, 2_000_000  # in a block of genes
_LEAST_GENES = 10


@dataclass(frozen=True)
class Differential:
    """`genes` has those that passed the filter, and is empty where `note` says why.

    `log2_fold` is high over low, and `dispersion` is the trend's.
    """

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
    """Each gene's difference between the second of `levels` and the first, adjusted for `covariates`.

    `counts` has genes down and samples across; `groups` and `covariates` are indexed by sample, and a sample that
    lacks a value in either is left out. The steps are edgeR 3's `filterByExpr`, TMM, `estimateDisp` with the design,
    `glmQLFit` and `glmQLFTest`. Only `estimated` counts may be fractional.
    """
    if not find_spec("edgepython"):
        raise InputError('Differential expression needs edgepython: pip install "trigone[rna]".')
    if others := set(groups.dropna()) - set(levels):
        raise InputError(f"The groups must be {quoted(levels)}, but have {quoted(sorted(map(str, others)))}.")
    check_counts(counts, estimated=estimated)
    table = pd.DataFrame(index=counts.columns) if covariates is None else covariates.reindex(counts.columns)
    groups = groups.reindex(counts.columns)[table.notna().all(axis="columns")].dropna()
    design = design_of((groups == levels[1]).to_numpy(bool), table.loc[groups.index])
    nothing = pd.DataFrame(columns=COLUMNS, index=counts.index[:0], dtype=float)
    if design.note:
        return Differential(nothing, note=design.note)
    if len(expressed := _expressed(counts[groups.index], design.matrix[:, -1])) < _LEAST_GENES:
        return Differential(nothing, note=too_few(len(expressed), "expressed genes"))
    with threadpool_limits(1, "blas"):  # blocks have a thread each
        genes, samples, prior_df = _test(expressed, design.matrix, progress)
    return Differential(genes, samples.assign(group=groups), design.adjusted, prior_df)


def _expressed(counts: pd.DataFrame, group: Floats) -> pd.DataFrame:
    import edgepython as edger

    _refuse_empty(counts)
    return counts[edger.filter_by_expr(counts.to_numpy(float), group=group, max_n_samples=np.inf)]  # edgeR 3 has no cap


def _refuse_empty(counts: pd.DataFrame) -> None:
    if len(empty := counts.columns[~counts.to_numpy().any(axis=0)]):
        raise InputError(f"There are no reads of the expressed genes in {quoted(empty)}. Leave it out.")


def _test(table: pd.DataFrame, design: Floats, progress: Progress) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    import edgepython as edger

    _refuse_empty(table)
    counts = np.ascontiguousarray(table, float)
    progress(_TASK, 0, 1)
    library, factor = counts.sum(axis=0), edger.calc_norm_factors(counts)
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

    def of(block: tuple[np.ndarray, np.ndarray]) -> Floats:
        genes, informative = block
        return adjusted_likelihoods(counts[np.ix_(genes, informative)], design[informative], offset[informative])

    likelihoods = np.empty((len(counts), len(GRID)))
    for done, found in enumerate(map_ahead(of, blocks, threads := min(cores(), 4), 2 * threads)):
        likelihoods[blocks[done][0]] = found
        progress(_TASK, 0.2 + 0.6 * done / len(blocks), 1)
    return likelihoods


def _zero_patterns(
    counts: Floats, design: Floats, offset: Floats, progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of genes, each with the samples that say anything of their dispersion: a mean fitted as zero does not."""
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
    """Blocks of genes are fitted apart, but their variances are squeezed together."""
    import edgepython as edger

    blocks, fits, tables = _blocks(np.arange(len(counts)), counts.shape[1], _FITTED_VALUES), list[Any](), []
    for genes in blocks:
        known = {"offset": offset, "dispersion": dispersion[genes], "ave_log_cpm": abundance[genes]}
        fits.append(edger.glm_ql_fit(counts[genes], design=design, legacy=True, **known))
        progress(_TASK, 0.8 + 0.1 * len(fits) / len(blocks), 1)
    deviance, df = (np.concatenate([fit[name] for fit in fits]) for name in ("deviance", "df.residual.zeros"))
    variance = np.divide(deviance.clip(0), df, out=np.zeros(len(df)), where=df > 0)
    marker_key = edger.squeeze_var(variance, df=df, covariate=abundance, legacy=True)
    for genes, fit in zip(blocks, fits, strict=True):
        fit.update({"df.prior": marker_key["df_prior"], "s2.post": marker_key["var_post"][genes]})
        tables.append(edger.glm_ql_ftest(fit, coef=design.shape[1] - 1)["table"])
        progress(_TASK, 0.9 + 0.1 * len(tables) / len(blocks), 1)
    names = {"logFC": "log2_fold", "logCPM": "log2_cpm", "F": "f", "PValue": "p"}
    return pd.concat(tables, ignore_index=True).rename(columns=names), float(marker_key["df_prior"])


def _blocks(genes: np.ndarray, samples: int, values: int) -> list[np.ndarray]:
    """`genes` in equal parts of at most about so many values."""
    return np.array_split(genes, min(-(-len(genes) * samples // values), len(genes))) if len(genes) else []


def directions(genes: pd.DataFrame, fdr: float = 0.05, min_log2_fold: float = 1.0) -> pd.Series:
    """For each gene, "up" or "down" in the high group if it passes both thresholds, and otherwise ""."""
    passed = (genes["fdr"] < fdr) & (genes["log2_fold"].abs() > min_log2_fold)
    return pd.Series(np.where(passed, np.where(genes["log2_fold"] > 0, "up", "down"), ""), genes.index, dtype=object)
