"""What every method of deconvolution returns."""

from dataclasses import dataclass, field

import pandas as pd

OTHER = "Other"  # quanTIseq's column for cells of types that are not in its signature


@dataclass(frozen=True)
class Deconvolution:
    """`estimates` has a row for each sample and a column for each cell type. `fit` has the same rows."""

    estimates: pd.DataFrame
    genes_used: int
    genes_listed: int  # in the signature, after any that the method drops
    fit: pd.DataFrame = field(default_factory=pd.DataFrame)
