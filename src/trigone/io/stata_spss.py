"""Stata and SPSS files as rows of text, with their values as those programs show them."""

import datetime
import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trigone.core import limits
from trigone.core.errors import InstallationError, cause
from trigone.core.faults import FileFault, may_be_damage
from trigone.io.text import encoding_of
from trigone.io.workbook import PADDING, cell_text

Program = Literal["Stata", "SPSS"]

SUFFIXES = (".dta", ".sav", ".zsav")
_DAMAGED = "cannot be read as {} data ({}). Save it again, or export it as CSV."
_STATA_EPOCH, _SPSS_EPOCH = datetime.datetime(1960, 1, 1), datetime.datetime(1582, 10, 14)
_DATES = {  # by display format: the day from which a date counts, and its unit in seconds
    r"%-?t?d.*": (_STATA_EPOCH, 86_400),
    r"%-?t[cC].*": (_STATA_EPOCH, 0.001),
    r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": (_SPSS_EPOCH, 1),
}


def read_stata_or_spss(path: Path, program: Program) -> list[list[str]]:
    """The variables' names, then a row for each case.

    A value that has a label is given as its label. Values that the file defines as missing are blank.
    """
    limits.TABLE_BYTES.check(path.stat().st_size)
    # Some damaged files crash ReadStat, so it runs in a process of its own.
    command = [sys.executable, "-P", "-m", __name__, str(path.resolve()), program]
    child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if child.returncode == 1:  # Python's own status for an error that the file did not cause
        raise InstallationError(f"pyreadstat could not be run on {path.name}:\n{child.stderr.decode(errors='replace')}")
    if child.returncode:
        raise FileFault(_DAMAGED.format(program, "the reader crashed"))
    found = json.loads(child.stdout)
    if isinstance(found, str):
        raise FileFault(found)
    return list(found)


def _rows_or_fault(path: str, program: str) -> list[list[str]] | str:
    try:
        return _rows(path, program)
    except FileFault as fault:
        return str(fault)
    except Exception as error:  # pyreadstat has no one error for a damaged file
        if not may_be_damage(error):
            raise
        return _DAMAGED.format(program, cause(error))


def _rows(path: str, program: str) -> list[list[str]]:
    import pyreadstat

    reader = pyreadstat.read_dta if program == "Stata" else pyreadstat.read_sav
    read = partial(reader, path, output_format="dict", disable_datetime_conversion=True)
    if program == "Stata" and not _is_unicode(path):
        read = partial(read, encoding=_stata_encoding(read))
    columns, about = _columns(read)
    texts = [_texts(values, name, about) for name, values in columns.items()]
    return [[name.strip() for name in columns], *map(list, zip(*texts, strict=True))]


def _is_unicode(path: str) -> bool:
    """Whether a Stata file is of format 118 (Stata 14) or later. Earlier ones do not state their encoding."""
    with Path(path).open("rb") as stream:
        release = re.search(rb"<release>(\d+)", stream.read(40))
    return release is not None and int(release[1]) >= 118


def _stata_encoding(read: Callable[..., Any]) -> str:
    columns, about = _columns(partial(read, encoding="ISO-8859-1"))  # which leaves every byte as it is
    groups = [columns, *columns.values(), *(labels.values() for labels in about.value_labels.values())]
    texts = dict.fromkeys(text for group in groups for text in group if isinstance(text, str) and not text.isascii())
    return encoding_of("\n".join(texts).encode("latin-1")).removesuffix("-sig") if texts else "utf-8"


def _columns(read: Callable[..., Any]) -> tuple[dict[str, Any], Any]:
    """Each variable's values, and the file's metadata."""
    _, about = read(metadataonly=True)
    limits.TABLE_COLUMNS.check(len(about.column_names))
    _check_rows(about, about.number_rows or 0)
    # A file need not state its number of rows, so reading stops just past the limits.
    columns, _ = read(row_limit=about.number_rows or _most_rows(about) + 1)
    _check_rows(about, max(map(len, columns.values()), default=0))
    return columns, about


def _row_sizes(about: Any) -> dict[limits.Limit, int]:
    """What one row counts towards each limit."""
    row_bytes = sum(about.variable_storage_width.values())
    return {limits.TABLE_ROWS: 1, limits.TABLE_CELLS: len(about.column_names), limits.TABLE_BYTES: row_bytes}


def _most_rows(about: Any) -> int:
    return min(limit.ceiling // max(size, 1) for limit, size in _row_sizes(about).items())


def _check_rows(about: Any, rows: int) -> None:
    for limit, size in _row_sizes(about).items():
        limit.check(rows * size, so_far=not about.number_rows)


def _texts(values: Any, name: str, about: Any) -> list[str]:
    labels = about.variable_value_labels.get(name, {})
    shown_as = about.original_variable_types.get(name) or ""
    date = next((scale for pattern, scale in _DATES.items() if re.fullmatch(pattern, shown_as)), None)
    single = about.readstat_variable_types.get(name) == "float"
    values = values.tolist() if isinstance(values, np.ndarray) else values
    # NaN is the only value that differs from itself.
    texts = {value: _text(value, labels, date, single) for value in set(values) if value is not None and value == value}
    return [texts.get(value, "") for value in values]


def _text(value: Any, labels: Mapping[Any, str], date: tuple[datetime.datetime, float] | None, single: bool) -> str:
    if label := labels.get(value, "").strip(PADDING):
        return label
    if isinstance(value, str):
        return cell_text(value)
    if date:
        epoch, unit_s = date
        try:
            return cell_text(epoch + datetime.timedelta(seconds=round(value * unit_s)))
        except OverflowError:  # no calendar has it, so it stays a number, which is refused wherever a date is needed
            pass
    # Stata's default type has seven digits, in which 28.8 is 28.799999237. Whole numbers may be identifiers.
    return cell_text(float(str(np.float32(value))) if single and value % 1 else value)


if __name__ == "__main__":
    sys.stdout.write(json.dumps(_rows_or_fault(*sys.argv[1:])))
