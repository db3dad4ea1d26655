"""A cell table's text, parsed by pandas: it may have millions of rows, of which few columns are wanted."""

import csv
import gzip
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from trigone.core.errors import ImageError, cause
from trigone.io.cell_tables.layouts import Layout, layout_of
from trigone.io.header import column_names
from trigone.io.values import Decimal, cell_problems, has_decimal_commas, try_numbers

_HEAD_LINES, _TITLE_LINES = 200, 20
_BLANKS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "null"]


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
    """The header is the first line that names cells' positions, whatever separates them."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as stream:
            lines = list(islice(iter(lambda: stream.readline(2**20), ""), _HEAD_LINES))
        for line, text in enumerate(lines[:_TITLE_LINES]):
            for separator in sorted("\t;,|", key=text.count, reverse=True)[:2]:
                names = column_names(next(csv.reader([text], delimiter=separator, skipinitialspace=True), []))
                if layout := layout_of(names):
                    rows = csv.reader(lines[line + 1 :], delimiter=separator, skipinitialspace=True)
                    sample = pd.DataFrame([dict(zip(names, row, strict=False)) for row in rows], None, names, object)
                    return Head(layout, line, separator, sample)
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise _unreadable(path, error) from error
    raise ImageError(
        f"{path.name} has no columns of cell positions. Export the cells from QuPath, HALO, inForm or MCMICRO, "
        "or name the columns x_um and y_um."
    )


def read_rows(path: Path, head: Head) -> pd.DataFrame:
    """The layout's columns, indexed by the row number that a spreadsheet shows."""
    layout = head.layout
    try:
        rows = pd.read_csv(
            path,
            sep=head.separator,
            skiprows=head.line + 1,
            names=list(head.sample.columns),
            usecols=layout.columns,
            index_col=False,
            dtype=dict.fromkeys(layout.texts, "category"),
            decimal=head.decimal or ".",
            na_values=_BLANKS,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            encoding="utf-8-sig",
        )
    except (OSError, EOFError, ValueError) as error:
        raise _unreadable(path, error) from error
    rows.index += head.line + 2
    repeated_header = rows[layout.x[0]] == layout.x[0]  # tables that were pasted together
    return rows[rows.notna().any(axis="columns") & ~repeated_header]


def numbers(path: Path, column: pd.Series, decimal: Decimal | None) -> pd.Series:
    """A column as floats. pandas leaves it as text if one value is spelled unusually, or is no number."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    text = column.dropna().astype(str).str.strip().astype(object).reindex(column.index)
    values, faults = try_numbers(text, decimal=decimal)
    if len(faults):
        raise ImageError(cell_problems(path.name, text, faults.head(1))[0])
    return values


def _unreadable(path: Path, error: Exception) -> ImageError:
    return ImageError(f'{path.name} cannot be read ({cause(error)}). Export it again, as "CSV UTF-8" or with tabs.')
