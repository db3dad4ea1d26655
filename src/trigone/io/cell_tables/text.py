"""Parsing a cell table's text with pandas. It may have millions of rows, and few of its columns are needed."""

import csv
import warnings
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.core.errors import ImageError
from trigone.core.faults import reading
from trigone.io.cell_tables.layouts import Layout, layout_of
from trigone.io.header import column_names
from trigone.io.packed import Bounds, open_text
from trigone.io.values import Decimal, cell_problems, has_decimal_commas, mark_missing, try_numbers

_HEAD_LINES, _TITLE_LINES = 200, 20
_VALUES_AT_ONCE = 2_000_000
_BLANKS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "null"]
_UNREADABLE = "cannot be read ({}). Export it again, as CSV or with tabs."


@dataclass(frozen=True)
class Head:
    """The start of a table. `sample` has its first rows as text."""

    layout: Layout
    line: int  # of the header, from 0
    separator: str
    sample: pd.DataFrame

    @property
    def decimal(self) -> Decimal | None:
        return "," if has_decimal_commas(self.sample) else None


def read_head(path: Path) -> Head:
    """Read the start of a table. Its header is the first line that names cell positions, with any separator."""
    with reading(path.name, _UNREADABLE):
        with open_text(path, Bounds()) as stream:
            lines = list(islice(stream, _HEAD_LINES))
        for line, text in enumerate(lines[:_TITLE_LINES]):
            for separator in sorted("\t;,|", key=text.count, reverse=True)[:2]:
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                limits.CELL_TABLE_COLUMNS.check(len(cells))
                names = column_names(cells)
                if layout := layout_of(names):
                    rows = csv.reader(lines[line + 1 :], delimiter=separator, skipinitialspace=True)
                    sample = pd.DataFrame([dict(zip(names, row, strict=False)) for row in rows], None, names, object)
                    return Head(layout, line, separator, sample)
    raise ImageError(
        f"{path.name} has no columns of cell positions. Export the cells from QuPath, HALO, inForm, MCMICRO, "
        "steinbock, CellProfiler or CODEX, or name the columns x_um and y_um."
    )


def read_rows(path: Path, head: Head) -> pd.DataFrame:
    """The layout's columns, indexed by the row number that a spreadsheet shows."""
    layout, columns = head.layout, head.layout.columns
    options: dict[str, Any] = {
        "sep": head.separator,
        "skiprows": head.line + 1,
        "names": list(head.sample.columns),
        "index_col": False,
        "dtype": dict.fromkeys(layout.texts, object),
        "decimal": head.decimal or ".",
        "na_values": _BLANKS,
        "keep_default_na": False,
        "skip_blank_lines": False,
        "skipinitialspace": True,
        "low_memory": False,
    }
    bounds = Bounds(limits.CELL_TABLE_BYTES, limits.CELL_TABLE_ROWS, limits.CELL_TABLE_VALUES, len(columns))
    with (  # with `usecols`, pandas would overlook a row that has too many cells
        reading(path.name, _UNREADABLE),
        warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        open_text(path, bounds) as stream,
    ):
        chunks = pd.read_csv(stream, chunksize=_VALUES_AT_ONCE // len(head.sample.columns) + 1, **options)
        parts = [chunk[columns].copy() for chunk in chunks]
    rows = pd.DataFrame({name: np.concatenate([part[name].to_numpy() for part in parts]) for name in columns})
    rows.index += head.line + 2
    repeated_header = rows[layout.x[0]] == layout.x[0]  # tables that were pasted together
    return rows[rows.notna().any(axis="columns") & ~repeated_header]


def numbers(path: Path, column: pd.Series, decimal: Decimal | None) -> pd.Series:
    """A column as floats. pandas leaves a whole chunk as text if one value is unusually written or not a number."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    column = column.astype(object)
    is_text = column.map(lambda value: isinstance(value, str)).astype(bool)
    text = mark_missing(column[is_text].map(str.strip).astype(object))
    values, faults = try_numbers(text, decimal=decimal)
    if len(faults):
        raise ImageError(cell_problems(path.name, text, faults.head(1))[0])
    return column.mask(is_text).astype(float).fillna(values)
