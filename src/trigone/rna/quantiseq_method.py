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
    """Each sample's shares of the signature's cell types and of "Other" cells, which add up to 1.

    `scaling` is each type's mRNA content, and `drop` lists genes to leave out of the signature.
    """
    check_tpm(tpm)
    check_linear(signature, "The signature", "It must be on the linear scale.")
    if len(unscaled := signature.columns[~(scaling.reindex(signature.columns) > 0)]):
        raise InputError(f"The scaling has no positive mRNA content for {quoted(unscaled)}. Add it.")
    totals, signature = tpm.sum(), keyed(signature, "mean").drop(gene_keys(drop), errors="ignore")
    genes = shared_genes((tpm := keyed(tpm)).index, signature.index, "the signature", signature.shape[1])
    if len(tpm) < _WHOLE_GENES and totals.median() < 0.9 * MILLION:
        raise InputError(
            f"quanTIseq scales each sample to a million, but the matrix has only {len(tpm):,} genes, which add up to "
            f"{totals.median():,.0f}. Give the whole transcriptome."
        )
    mixtures, profiles = tpm.loc[genes] * MILLION / totals.where(totals > 0, 1), signature.loc[genes]
    fractions = _fractions(profiles, mixtures, scaling)
    if {_TREGS, _CD4} <= set(profiles):  # they are so alike that few Tregs are taken for CD4 cells
        few = fractions[_TREGS] < _FEW_TREGS
        alone = _fractions(profiles.drop(columns=_CD4), mixtures, scaling)[_TREGS]
        fractions[_TREGS] = tregs = fractions[_TREGS].mask(few, (fractions[_TREGS] + alone) / 2)
        fractions[_CD4] = fractions[_CD4].mask(few, (fractions[_CD4] - (tregs + alone) / 2).clip(lower=0))
    return Deconvolution(fractions.div(fractions.sum(axis="columns"), axis="index"), len(genes), len(signature))


def _fractions(profiles: pd.DataFrame, mixtures: pd.DataFrame, scaling: pd.Series) -> pd.DataFrame:
    matrix = profiles.to_numpy(float)
    weights = np.array([_constrained_fit(matrix, mixture) for mixture in mixtures.to_numpy(float).T])
    cells, total = weights / scaling[profiles.columns].to_numpy(float), weights.sum(axis=1, keepdims=True)
    cells *= total / np.where(total > 0, cells.sum(axis=1, keepdims=True), 1)
    return pd.DataFrame(np.c_[cells, (1 - total).round(12).clip(0)], mixtures.columns, [*profiles.columns, OTHER])


def _constrained_fit(profiles: Floats, mixture: Floats) -> Floats:
    """Least squares with weights that are at least 0 and add up to at most 1."""
    if (weights := nnls(profiles, mixture)[0]).sum() <= 1:
        return weights
    # They then add up to 1: the point of the profiles' hull nearest the mixture (Lawson and Hanson 1974, chapter 23).
    apart = profiles - mixture[:, None]
    weights = nnls(np.vstack([apart / np.abs(apart).max(), np.ones(len(weights))]), np.r_[0 * mixture, 1])[0]
    return weights / weights.sum()
