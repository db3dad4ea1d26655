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
    """Estimate the relative fractions of immune cell types by the CIBERSORT method.

    Each sample is fitted to the signature by linear ν-support vector regression at ν = 0.25, 0.5 and 0.75, and the fit
    with the lowest RMSE is kept (Newman et al., 2015). There is no quantile normalisation. The method is written from
    its published description, and has not been compared with the CIBERSORT program.

    Parameters
    ----------
    tpm : pandas.DataFrame
        Expression in TPM on the linear scale, with a row for each gene and a column for each sample.
    signature : pandas.DataFrame
        Expression on the linear scale, with a row for each gene and a column for each cell type, such as LM22. At
        least half of its genes must be in `tpm`. Case and Ensembl version numbers are ignored in gene names.
    permutations : int, default 1000
        The number of random mixtures for the p-value. With 0, `p` is NaN.
    seed : int, default 0
        The random seed for those mixtures.
    progress : callable, optional
        Called with the task's name, the work done and the total.

    Returns
    -------
    Deconvolution
        `estimates` has a row for each sample and a column for each cell type. A row holds proportions that sum to 1,
        or NaN if no cell type has a positive weight. `fit` has the same rows, with the chosen `nu`, its `rmse` and
        `correlation`, and `p`: the proportion of random mixtures, drawn from the samples' values, that correlate at
        least as well. `genes_used` of the signature's `genes_listed` genes were found in `tpm`.
    """
    check_tpm(tpm)
    check_linear(signature, "The signature", "It must be on the linear scale.")
    tpm, signature = keyed(tpm), keyed(signature, "mean")
    genes = shared_genes(tpm.index, signature.index, "the signature", signature.shape[1])
    profiles, mixtures = signature.loc[genes].to_numpy(float), tpm.loc[genes].to_numpy(float).T
    profiles = (profiles - profiles.mean()) / profiles.std(ddof=1)
    random = np.random.default_rng(seed)
    pool = np.sort(mixtures, axis=None)
    drawn = [random.choice(pool, len(genes), replace=False) for _ in range(permutations)]
    found, null = np.split(_fit_all(profiles, np.vstack([mixtures, *drawn]), progress), [len(mixtures)])
    fit = pd.DataFrame(found[:, -3:], tpm.columns, ["nu", "rmse", "correlation"])
    as_good = (null[:, -1] >= found[:, -1:]).sum(axis=1)
    fit["p"] = np.where(fit["correlation"].notna() & (permutations > 0), as_good / max(permutations, 1), np.nan)
    return Deconvolution(pd.DataFrame(found[:, :-3], tpm.columns, signature.columns), len(genes), len(signature), fit)


def _fit_all(profiles: Floats, mixtures: Floats, progress: Progress) -> Floats:
    size = _BLOCK_VALUES // len(profiles) + 1
    blocks = [mixtures[start : start + size] for start in range(0, len(mixtures), size)]
    threads = min(cores(), 4)
    found = []
    with threadpool_limits(1, "blas"):
        for block in map_ahead(lambda block: _fit(profiles, block), blocks, threads, 2 * threads):
            found.append(block)
            progress("Deconvolving", len(found), len(blocks))
    return np.vstack(found)


def _fit(profiles: Floats, mixtures: Floats) -> Floats:
    """For each mixture: the fractions, ν, the RMSE and the correlation."""
    targets = np.repeat(np.nan_to_num(_standardised(mixtures)), len(NU), axis=0)
    nu = np.tile(NU, len(mixtures))
    weights = nu_svr(profiles, targets, nu)
    weights[weights < 1e-7] = 0  # the solver nears zero without reaching it
    with np.errstate(invalid="ignore"):
        fractions = weights / weights.sum(axis=1, keepdims=True)
    fitted = fractions @ profiles.T
    rmse = np.sqrt(np.mean((fitted - targets) ** 2, axis=1))
    correlation = np.vecdot(_standardised(fitted), targets) / (len(profiles) - 1)
    best = np.nan_to_num(rmse, nan=np.inf).reshape(-1, len(NU)).argmin(axis=1) + len(NU) * np.arange(len(mixtures))
    return np.c_[fractions, np.where(np.isnan(rmse), np.nan, nu), rmse, correlation][best]


def _standardised(rows: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, ddof=1, keepdims=True)
