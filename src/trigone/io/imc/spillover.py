"""A spillover matrix, as CATALYST writes it."""

from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core.errors import InputError, raise_if_problems
from trigone.io.imc.stack import metal_in
from trigone.io.table import parse_numbers, read_text_table
from trigone.io.values import NO_NUMBER, SPREADSHEET_ERROR, Decimal, cell_problems, mark_missing


def read_spillover(path: Path) -> pd.DataFrame:
    """The proportion of each row's metal that each column's channel receives. Both are named as "Ir191"."""
    cells = read_text_table(path, missing=False)
    rows = _metals(path.name, {f"row {number}": text for number, text in cells.iloc[:, 0].fillna("").items()})
    columns = _metals(path.name, {f"column {number}": text for number, text in enumerate(cells.columns[1:], 2)})
    mark = _mark(cells)
    problems = []
    for name in cells.columns[1:]:
        errors = [row for row, text in cells[name].dropna().items() if SPREADSHEET_ERROR.fullmatch(text)]
        problems += cell_problems(path.name, cells[name], pd.Series(NO_NUMBER, errors))
    raise_if_problems(problems)
    values = [parse_numbers(mark_missing(cells[name]), source=path.name, decimal=mark) for name in cells.columns[1:]]
    matrix = pd.DataFrame(np.nan_to_num(np.column_stack(values)), rows, columns)
    for number, (metal, proportions) in zip(cells.index, matrix.iterrows(), strict=True):
        spill = proportions.drop(metal, errors="ignore")
        if proportions.get(metal, 1) != 1 or (spill < 0).any() or spill.sum() >= 1:
            raise InputError(
                f"{path.name}, row {number}: {metal} must have 1 for its own channel, and for the others proportions "
                "that are not negative and sum to less than 1. Divide percentages by 100."
            )
    return matrix


def _metals(file: str, headings: dict[str, str]) -> list[str]:
    """The metal that each of the rows or columns is headed with. `headings` is keyed by their places."""
    rule = "The first row and the first column must name each metal once, as in Nd142Di."
    metals: list[str] = []
    for place, text in headings.items():
        metal = metal_in(text) or metal_in(text.title())
        if not metal or metal in metals:
            raise InputError(f'{file}, {place}: the heading is "{text}". {rule}')
        metals.append(metal)
    if not metals:
        raise InputError(f"{file} has no matrix. {rule}")
    return metals


def _mark(cells: pd.DataFrame) -> Decimal:
    """No proportion reaches a thousand, so a comma is the decimal mark."""
    return "," if any("," in str(cell) for cell in cells.to_numpy().ravel()) else "."
