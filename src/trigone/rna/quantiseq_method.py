"""Fractions of all cells by quanTIseq's method (Finotello et al. 2019)."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from trigone.core.arrays import Floats
from trigone.core.errors import InputError
from trigone.core.text import quoted
from trigone.rna.deconvolution import OTHER, Deconvolution
from trigone.rna.genes import gene_keys, keyed, shared_genes
from trigone.rna.scale import MILLION, check_linear, check_tpm

_TREGS, _CD4, _FEW_TREGS = "Tregs", "T.cells.CD4", 0.02
_WHOLE_GENES = 10_000


def quantiseq(
    tpm: pd.DataFrame, signature: pd.DataFrame, scaling: pd.Series, *, drop: Iterable[str] = ()
) -> Deconvolution:
    """Estimate each immune cell type's fraction of all cells by the quanTIseq method.

    Each sample is scaled to a million and fitted to the signature by constrained least squares. The weights are then
    corrected for mRNA content (Finotello et al., 2019). If the signature has "Tregs" and "T.cells.CD4", a Treg fraction
    below 0.02 is averaged with that of a fit without CD4 T cells, as in quanTIseq.

    Parameters
    ----------
    tpm : pandas.DataFrame
        The whole transcriptome in TPM on the linear scale, with a row for each gene and a column for each sample.
    signature : pandas.DataFrame
        Expression on the linear scale, with a row for each gene and a column for each cell type, such as TIL10. At
        least half of its genes, after `drop`, must be in `tpm`.
    scaling : pandas.Series
        The relative mRNA content of each cell type, indexed by the columns of `signature`.
    drop : iterable of str, optional
        Genes to remove from the signature.

    Returns
    -------
    Deconvolution
        `estimates` has a row for each sample, a column for each cell type, and the column "Other" for all remaining
        cells. Each row sums to 1. `genes_used` of the signature's `genes_listed` genes were found in `tpm`.
    """
    check_tpm(tpm)
    check_linear(signature, "The signature", "It must be on the linear scale.")
    unscaled = signature.columns[~(scaling.reindex(signature.columns) > 0)]
    if len(unscaled):
        raise InputError(f"The scaling has no positive mRNA content for {quoted(unscaled)}. Add it.")
    totals = tpm.sum()
    tpm = keyed(tpm)
    signature = keyed(signature, "mean").drop(gene_keys(drop), errors="ignore")
    genes = shared_genes(tpm.index, signature.index, "the signature", signature.shape[1])
    if len(tpm) < _WHOLE_GENES and totals.median() < 0.9 * MILLION:
        raise InputError(
            f"quanTIseq scales each sample to a million, but the matrix has only {len(tpm):,} genes, which add up to "
            f"{totals.median():,.0f}. Give the whole transcriptome."
        )
    mixtures = tpm.loc[genes] * MILLION / totals.where(totals > 0, 1)
    profiles = signature.loc[genes]
    fractions = _fractions(profiles, mixtures, scaling)
    if {_TREGS, _CD4} <= set(profiles):  # their profiles are so alike that a small Treg fraction is mistaken for CD4
        few = fractions[_TREGS] < _FEW_TREGS
        alone = _fractions(profiles.drop(columns=_CD4), mixtures, scaling)[_TREGS]
        fractions[_TREGS] = tregs = fractions[_TREGS].mask(few, (fractions[_TREGS] + alone) / 2)
        fractions[_CD4] = fractions[_CD4].mask(few, (fractions[_CD4] - (tregs + alone) / 2).clip(lower=0))
    return Deconvolution(fractions.div(fractions.sum(axis="columns"), axis="index"), len(genes), len(signature))


def _fractions(profiles: pd.DataFrame, mixtures: pd.DataFrame, scaling: pd.Series) -> pd.DataFrame:
    matrix = profiles.to_numpy(float)
    weights = np.array([_constrained_fit(matrix, mixture) for mixture in mixtures.to_numpy(float).T])
    total = weights.sum(axis=1, keepdims=True)
    cells = weights / scaling[profiles.columns].to_numpy(float)
    cells *= total / np.where(total > 0, cells.sum(axis=1, keepdims=True), 1)
    return pd.DataFrame(np.c_[cells, (1 - total).round(12).clip(0)], mixtures.columns, [*profiles.columns, OTHER])


def _constrained_fit(profiles: Floats, mixture: Floats) -> Floats:
    """Least squares with weights that are at least 0 and add up to at most 1."""
    weights = nnls(profiles, mixture)[0]
    if weights.sum() <= 1:
        return weights
    # Otherwise the optimum sums to exactly 1. It is the point of the profiles' convex hull that is nearest to the
    # mixture (Lawson and Hanson 1974, chapter 23).
    apart = profiles - mixture[:, None]
    weights = nnls(np.vstack([apart / np.abs(apart).max(), np.ones(len(weights))]), np.r_[0 * mixture, 1])[0]
    return weights / weights.sum()
