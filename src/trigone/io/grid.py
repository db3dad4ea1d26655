"""A table file as rows of text, before anything is known of its header or its values."""

import csv
import datetime
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from trigone.core.errors import InputError, cause

Grid = list[list[str]]

LIMIT_MB = 256
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"


def read_grids(path: Path, sheet: str | None = None) -> dict[str, Grid]:
    """The named sheet, or every visible one, by name. A text file has one grid, named "". Cells are stripped."""
    try:
        _check_size(path, path.stat().st_size)
        if path.suffix.lower() in WORKBOOKS:
            return _read_workbook(path, sheet)
        if sheet is not None:
            raise InputError(f'{path.name} is not a workbook, so it has no sheet "{sheet}". Remove the sheet setting.')
        return {"": _split(path, _decode(path, _unpack(path)))}
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Correct the path.") from None
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, CalamineError) as error:
        raise InputError(f"{path.name} cannot be read ({cause(error)}). Save it again as .xlsx or CSV.") from error


def _check_size(path: Path, size: int) -> None:
    if size == 0:
        raise InputError(f"{path.name} is empty. Export it again.")
    if size > LIMIT_MB * 2**20:
        raise InputError(
            f"{path.name} holds more than {LIMIT_MB} MB, the limit for a table. Remove the columns that you do not use."
        )


def _unpack(path: Path) -> bytes:
    most = LIMIT_MB * 2**20 + 1
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:
            return stream.read(most)
    if path.suffix.lower() != ".zip":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise InputError(f"{path.name} holds {len(members)} files. Unpack it and name the table itself.")
        with archive.open(members[0]) as member:
            return member.read(most)


def _decode(path: Path, data: bytes) -> str:
    _check_size(path, len(data))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path.name}, row {row}: this is not UTF-8 text. Save the table as "CSV UTF-8" or .xlsx.'
        ) from error


def _separator(text: str) -> str:
    """The separator that most lines hold, and most evenly. Ties go against the comma, which may be a decimal mark."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", text[: 2**20]).splitlines() if line.strip()][:200]

    def score(separator: str) -> tuple[int, int]:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return counts.total(), max(counts.values(), default=0)

    best = max("\t;,|", key=score)
    return best if 3 * score(best)[0] > len(lines) else ","


def _split(path: Path, text: str) -> Grid:
    rows: Grid = []
    try:
        for row in csv.reader(
            io.StringIO(text, newline=""), delimiter=_separator(text), skipinitialspace=True, strict=True
        ):
            rows.append([cell.strip(_PADDING) for cell in row])
    except csv.Error as error:
        raise InputError(
            f"{path.name}, row {len(rows) + 1}: a quotation mark is not closed at the end of its cell "
            f"({cause(error)}). Correct it, or save the table again from a spreadsheet."
        ) from error
    return rows


def _read_workbook(path: Path, sheet: str | None) -> dict[str, Grid]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    elif not (names := [each.name for each in sheets if each.name.strip().casefold() == sheet.strip().casefold()]):
        known = ", ".join(f'"{each.name}"' for each in sheets)
        raise InputError(f'{path.name} has no sheet "{sheet}". Choose one of {known}.')
    return {name: _read_sheet(book, name, merged=path.suffix.lower() != ".ods") for name in names}


def _read_sheet(book: CalamineWorkbook, name: str, *, merged: bool) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down over several rows, such as a hospital's name, is stored in the first of them only.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip(_PADDING)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ").removesuffix(" 00:00:00")
    return str(cell)
