"""Scores of immune infiltration by TIMER's method (Li et al. 2016)."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats
from trigone.core.errors import InputError
from trigone.core.text import quoted
from trigone.rna.combat import combat
from trigone.rna.deconvolution import Deconvolution
from trigone.rna.genes import gene_keys, keyed, shared_genes
from trigone.rna.scale import check_tpm

_OUTLIERS, _LEAST_SAMPLES = 5, 3
_REPLICATE = re.compile(r"[-._ ]\d+$| \(column \d+\)$")


def timer(
    tpm: pd.DataFrame, reference: pd.DataFrame, genes: Iterable[str], *, ignore: Sequence[str] = ()
) -> Deconvolution:
    """Each tumour's score for each cell type. Scores depend on the other tumours, and are not fractions.

    `reference` has samples of sorted cells, named by their type with or without a number, as in "B_cell.2". `genes`
    is the cancer's list. The types in `ignore` take part in the batch correction, but not in the fit.
    """
    check_tpm(tpm)
    if tpm.shape[1] < _LEAST_SAMPLES:
        raise InputError(f"TIMER's batch correction needs {_LEAST_SAMPLES} tumours, but there are {tpm.shape[1]}.")
    kinds = pd.Index([_REPLICATE.sub("", str(name)) for name in reference.columns])
    fitted = _fitted_types(kinds, ignore)
    tpm, reference, listed = keyed(tpm), keyed(reference, "mean"), gene_keys(genes).unique()
    shared_genes(tpm.index, listed, "the gene list", len(fitted))
    highest = np.unique([np.argsort(column.to_numpy(), kind="stable")[-_OUTLIERS:] for _, column in tpm.items()])
    common = tpm.index.delete(highest).intersection(reference.index)
    if 2 * (used := common.isin(listed)).sum() < len(listed) or used.sum() <= len(fitted):
        raise InputError(
            f"Only {used.sum():,} of the {len(listed):,} genes of the list are also in the reference. Name its rows "
            "by gene symbol, not by probe."
        )
    tumours, cells = (
        batch[used] for batch in combat([table.loc[common].to_numpy(float) for table in (tpm, reference)])
    )
    medians = np.column_stack([np.median(cells[:, kinds == kind], axis=1) for kind in fitted])
    scores = [_positive_fit(medians, tumour) for tumour in tumours.T]
    return Deconvolution(pd.DataFrame(scores, tpm.columns, fitted), int(used.sum()), len(listed))


def _fitted_types(kinds: pd.Index, ignore: Sequence[str]) -> list[str]:
    if unknown := [name for name in ignore if name not in kinds]:
        raise InputError(f"The reference has no {quoted(unknown)} to ignore. It has {quoted(kinds.unique(), 12)}.")
    if len(fitted := [kind for kind in kinds.unique() if kind not in ignore]) < 2:
        raise InputError("The reference needs at least two cell types to fit. Name each column by its type.")
    if len(fitted) > 30:
        raise InputError(
            f"The reference seems to have {len(fitted)} cell types, such as {quoted(fitted, 2)}. Name each column by "
            'its type, as in "B_cell.1" and "B_cell.2".'
        )
    return fitted


def _positive_fit(profiles: Floats, tumour: Floats) -> Floats:
    """Least squares, dropping the type with the smallest coefficient until all are positive (Abbas et al. 2009)."""
    scores, left = np.zeros(profiles.shape[1]), np.arange(profiles.shape[1])
    while len(left):
        if (found := np.linalg.lstsq(profiles[:, left], tumour)[0]).min() > 0:
            scores[left] = found
            break
        left = np.delete(left, found.argmin())
    return scores
