"""A matrix of genes by patients as the results folder keeps it: NumPy arrays, with no pickle."""

from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core.errors import InputError
from trigone.io.matrix import Matrix

FORMAT = 1


def save_matrix(matrix: Matrix, path: Path) -> None:
    values = matrix.values.to_numpy()
    if values.max() < 2**32:
        integers = values.astype(np.uint32)
        if np.array_equal(integers, values):
            values = integers
    np.savez(
        path,
        format=FORMAT,
        values=values,
        genes=matrix.values.index.to_numpy(str),
        symbols=matrix.symbols.to_numpy(str),
        patients=matrix.values.columns.to_numpy(str),
    )


def load_matrix(path: Path) -> Matrix:
    with np.load(path) as stored:
        if stored["format"] != FORMAT:
            raise InputError(f"{path} was written by another version of Trigone. Delete it and run again.")
        genes = pd.Index(stored["genes"].tolist(), name="gene", dtype=object)
        patients = pd.Index(stored["patients"].tolist(), name="patient", dtype=object)
        values = pd.DataFrame(stored["values"].astype(float, copy=False), genes, patients, copy=False)
        return Matrix(values, pd.Series(stored["symbols"].tolist(), genes, dtype=object))
