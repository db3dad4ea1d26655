"""Relative fractions of immune cells by CIBERSORT's published method (Newman et al. 2015)."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from trigone.core.arrays import Floats
from trigone.core.progress import Progress, silent
from trigone.core.threads import cores, map_ahead
from trigone.rna.deconvolution import Deconvolution
from trigone.rna.genes import keyed, shared_genes
from trigone.rna.scale import check_linear, check_tpm
from trigone.rna.svr import nu_svr

NU = np.array([0.25, 0.5, 0.75])
_BLOCK_VALUES = 5_000  # genes times mixtures: so that the solver's arrays stay in the processor's cache


def cibersort(
    tpm: pd.DataFrame, signature: pd.DataFrame, *, permutations: int = 1000, seed: int = 0, progress: Progress = silent
) -> Deconvolution:
    """Each sample's shares of the signature's cell types, which add up to 1. Both tables have genes down.

    `fit` has the chosen `nu`, its `rmse` and `correlation`, and `p`: the share of random mixtures, drawn from the
    samples' values, that correlate at least as well. A sample in which no cell type has a positive weight is NaN.
    """
    check_tpm(tpm)
    check_linear(signature, "The signature", "It must be on the linear scale.")
    tpm, signature = keyed(tpm), keyed(signature, "mean")
    genes = shared_genes(tpm.index, signature.index, "the signature", signature.shape[1])
    profiles, mixtures = signature.loc[genes].to_numpy(float), tpm.loc[genes].to_numpy(float).T
    profiles = (profiles - profiles.mean()) / profiles.std(ddof=1)
    random, pool = np.random.default_rng(seed), np.sort(mixtures, axis=None)
    drawn = [random.choice(pool, len(genes), replace=False) for _ in range(permutations)]
    found, null = np.split(_fit_all(profiles, np.vstack([mixtures, *drawn]), progress), [len(mixtures)])
    fit = pd.DataFrame(found[:, -3:], tpm.columns, ["nu", "rmse", "correlation"])
    as_good = (null[:, -1] >= found[:, -1:]).sum(axis=1)
    fit["p"] = np.where(fit["correlation"].notna() & (permutations > 0), as_good / max(permutations, 1), np.nan)
    return Deconvolution(pd.DataFrame(found[:, :-3], tpm.columns, signature.columns), len(genes), len(signature), fit)


def _fit_all(profiles: Floats, mixtures: Floats, progress: Progress) -> Floats:
    size, found = _BLOCK_VALUES // len(profiles) + 1, []
    blocks = [mixtures[start : start + size] for start in range(0, len(mixtures), size)]
    with threadpool_limits(1, "blas"):
        for block in map_ahead(lambda block: _fit(profiles, block), blocks, threads := min(cores(), 4), 2 * threads):
            found.append(block)
            progress("Deconvolving", len(found), len(blocks))
    return np.vstack(found)


def _fit(profiles: Floats, mixtures: Floats) -> Floats:
    """For each mixture: the fractions, ν, the RMSE and the correlation."""
    targets = np.repeat(np.nan_to_num(_standard(mixtures)), len(NU), axis=0)
    weights = nu_svr(profiles, targets, nu := np.tile(NU, len(mixtures)))
    weights[weights < 1e-7] = 0  # the solver nears zero without reaching it
    with np.errstate(invalid="ignore"):
        fractions = weights / weights.sum(axis=1, keepdims=True)
    fitted = fractions @ profiles.T
    rmse = np.sqrt(np.mean((fitted - targets) ** 2, axis=1))
    correlation = np.vecdot(_standard(fitted), targets) / (len(profiles) - 1)
    best = np.nan_to_num(rmse, nan=np.inf).reshape(-1, len(NU)).argmin(axis=1) + len(NU) * np.arange(len(mixtures))
    return np.c_[fractions, np.where(np.isnan(rmse), np.nan, nu), rmse, correlation][best]


def _standard(rows: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, ddof=1, keepdims=True)
