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

_OUTLIERS, _MIN_SAMPLES = 5, 3
_REPLICATE = re.compile(r"[-._ ]\d+$| \(column \d+\)$")


def timer(
    tpm: pd.DataFrame, reference: pd.DataFrame, genes: Iterable[str], *, ignore: Sequence[str] = ()
) -> Deconvolution:
    """Score the infiltration of each tumour by each immune cell type, by the TIMER method.

    Tumours and reference samples are batch-corrected together by ComBat. Each tumour is then fitted to the cell types'
    median profiles by least squares with positive weights (Li et al., 2016). The scores are not fractions, and depend
    on the other tumours in `tpm`. The method is written from its published description, and has not been compared with
    the TIMER program.

    Parameters
    ----------
    tpm : pandas.DataFrame
        Expression in TPM on the linear scale, with a row for each gene and a column for each of at least 3 tumours.
    reference : pandas.DataFrame
        Expression of sorted cells, with a row for each gene and a column for each sample. A column is named by its
        cell type, with or without a number, as in "B_cell" or "B_cell.2".
    genes : iterable of str
        The genes to fit, which TIMER lists for each cancer type. At least half must be in both tables.
    ignore : sequence of str, optional
        Cell types that take part in the batch correction, but not in the fit.

    Returns
    -------
    Deconvolution
        `estimates` has a row for each tumour and a column for each fitted cell type. Scores are 0 or positive.
        `genes_used` of the `genes_listed` genes were fitted; each tumour's five most expressed genes are not used.
    """
    check_tpm(tpm)
    if tpm.shape[1] < _MIN_SAMPLES:
        raise InputError(f"TIMER's batch correction needs {_MIN_SAMPLES} tumours, but there are {tpm.shape[1]}.")
    kinds = pd.Index([_REPLICATE.sub("", str(name)) for name in reference.columns])
    fitted = _fitted_types(kinds, ignore)
    tpm, reference = keyed(tpm), keyed(reference, "mean")
    listed = gene_keys(genes).unique()
    shared_genes(tpm.index, listed, "the gene list", len(fitted))
    highest = np.unique([np.argsort(column.to_numpy(), kind="stable")[-_OUTLIERS:] for _, column in tpm.items()])
    common = tpm.index.delete(highest).intersection(reference.index)
    used = common.isin(listed)
    if 2 * used.sum() < len(listed) or used.sum() <= len(fitted):
        raise InputError(
            f"Only {used.sum():,} of the {len(listed):,} genes of the list are also in the reference. Name its rows "
            "by gene symbol, not by probe."
        )
    corrected = combat([table.loc[common].to_numpy(float) for table in (tpm, reference)])
    tumours, cells = (batch[used] for batch in corrected)
    medians = np.column_stack([np.median(cells[:, kinds == kind], axis=1) for kind in fitted])
    scores = [_positive_fit(medians, tumour) for tumour in tumours.T]
    return Deconvolution(pd.DataFrame(scores, tpm.columns, fitted), int(used.sum()), len(listed))


def _fitted_types(kinds: pd.Index, ignore: Sequence[str]) -> list[str]:
    if unknown := [name for name in ignore if name not in kinds]:
        raise InputError(f"The reference has no {quoted(unknown)} to ignore. It has {quoted(kinds.unique(), 12)}.")
    fitted = [kind for kind in kinds.unique() if kind not in ignore]
    if len(fitted) < 2:
        raise InputError("The reference needs at least two cell types to fit. Name each column by its type.")
    if len(fitted) > 30:
        raise InputError(
            f"The reference seems to have {len(fitted)} cell types, such as {quoted(fitted, 2)}. Name each column by "
            'its type, as in "B_cell.1" and "B_cell.2".'
        )
    return fitted


def _positive_fit(profiles: Floats, tumour: Floats) -> Floats:
    """Least squares, dropping the type with the smallest coefficient until all are positive (Abbas et al. 2009)."""
    scores = np.zeros(profiles.shape[1])
    remaining = np.arange(profiles.shape[1])
    while len(remaining):
        found = np.linalg.lstsq(profiles[:, remaining], tumour)[0]
        if found.min() > 0:
            scores[remaining] = found
            break
        remaining = np.delete(remaining, found.argmin())
    return scores
