"""Reading a table file as rows of text, before its header or its values are interpreted."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from trigone.core import limits
from trigone.core.errors import InputError, cause
from trigone.core.faults import FileFault
from trigone.io import workbook
from trigone.io.packed import Bounds, open_bytes, reading_table
from trigone.io.workbook import PADDING

Grid = list[list[str]]


def read_grids(path: Path, sheet: str | None = None) -> dict[str, Grid]:
    """The named sheet, or every visible one, by name. A text file has one grid, named "". Cells are stripped."""
    with reading_table(path, "cannot be read ({}). Save it again as .xlsx or CSV."):
        if path.suffix.lower() in workbook.SUFFIXES and path.stat().st_size:
            return workbook.read_workbook(path, sheet)
        text = _decoded(path)
        if sheet is not None:
            raise FileFault(f'is not a workbook, so it has no sheet "{sheet}". Remove the sheet setting.')
        return {"": _split(path, text)}


def largest_grid(path: Path) -> Grid:
    """The sheet with most rows."""
    return max(read_grids(path).values(), key=len, default=[])


def _decoded(path: Path) -> str:
    with open_bytes(path, Bounds(limits.TABLE_BYTES, limits.TABLE_ROWS)) as stream:
        if not (data := stream.read()):
            raise FileFault("is empty. Export it again.")
    return data.decode()


def _separator(text: str) -> str:
    """The separator that most lines hold, and most evenly. Ties go against the comma, which may be a decimal mark."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", text[: 2**20]).splitlines() if line.strip()][:200]

    def score(separator: str) -> tuple[int, int]:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return counts.total(), max(counts.values(), default=0)

    best = max("\t;,|", key=score)
    return best if 3 * score(best)[0] > len(lines) else ","


def _split(path: Path, text: str) -> Grid:
    separator = _separator(text)
    rows: Grid = []
    width = filled = 0
    # A spreadsheet may save a million rows of bare separators under the table.
    end = len(text.rstrip(f"{separator}\r\n"))
    limits.TABLE_CELLS.check(text.count(separator, 0, end), so_far=True)
    lines = io.StringIO(text[: text.find("\n", end) + 1 or None], newline="")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if len(row) > width:
                width = len(row)
                limits.TABLE_COLUMNS.check(width)
            rows.append([cell.strip(PADDING) for cell in row] if any(row) else [])
            filled += bool(rows[-1])
    except csv.Error as error:
        raise InputError(
            f"{path.name}, row {len(rows) + 1}: a quotation mark is not closed at the end of its cell "
            f"({cause(error)}). Correct it, or save the table again from a spreadsheet."
        ) from error
    limits.TABLE_CELLS.check(filled * width)  # short rows are about to be padded
    return rows
