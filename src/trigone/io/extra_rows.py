"""Recognising the rows of a table that hold no record: units under the header, and totals at the foot."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from trigone.io.values import mark_missing, try_numbers

Rows = dict[int, list[str]]  # by row number; none is blank

TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计) ?:?", re.IGNORECASE)
_SUMMARIES: dict[re.Pattern[str], Sequence[Callable[[pd.Series], float]]] = {
    TOTAL: (pd.Series.sum, pd.Series.count),
    re.compile(r"(mean|average|平均值?) ?:?", re.IGNORECASE): (pd.Series.mean,),
    re.compile(r"median ?:?", re.IGNORECASE): (pd.Series.median,),
    re.compile(r"min(imum)? ?:?", re.IGNORECASE): (pd.Series.min,),
    re.compile(r"max(imum)? ?:?", re.IGNORECASE): (pd.Series.max,),
    re.compile(r"(sd|stdev) ?:?", re.IGNORECASE): (pd.Series.std,),
}
_UNIT = (
    r"years?|yrs?|months?|mos?|weeks?|days?|[ydg%岁年月天]|[cmµμu]m(\^?[23²³])?|k?g|[mµμun](g|l|mol)|px|pixels|cells"
)
_UNITS = re.compile(rf"[(\[]?(in )?({_UNIT})( ?/ ?\w+)?[)\]]?", re.IGNORECASE)
_DASHES = {"-", "–", "—"}
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_PROBE_ROWS = 60


def without_extra_rows(rows: Rows) -> Rows:
    """The rows under a header, less a first row of units and last rows that summarise the others."""
    rows = dict(rows)
    first = list(islice(rows.values(), _PROBE_ROWS))
    if len(first) > 1 and _holds_units(first[0], first[1:]):
        del rows[next(iter(rows))]
    records = list(rows.values())
    for _ in _SUMMARIES:
        if records and _statistics(records[-1]):
            records.pop()
    for number in list(rows)[len(records) :]:
        if len(records) > 1 and _summarises(rows[number], records):
            del rows[number]
    return rows


def _holds_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has only dashes, or else no value of its columns and a unit above a column of numbers."""
    words = {place: cell for place, cell in enumerate(row) if cell and cell not in _DASHES}
    if not words:
        return len(row) > 1 and not row[0]
    if not any(map(_UNITS.fullmatch, words.values())) or any(map(_NUMBER.fullmatch, words.values())):
        return False
    if re.search(r"\d", row[0]):  # an identifier
        return False
    columns = {place: _column(below, place).dropna().tolist() for place in words}
    if any(cell in columns[place] for place, cell in words.items()):
        return False
    numeric = [place for place, cells in columns.items() if cells and all(map(_NUMBER.fullmatch, cells))]
    return any(_UNITS.fullmatch(words[place]) for place in numeric)


def _statistics(row: list[str]) -> Sequence[Callable[[pd.Series], float]]:
    """What the row's first value says that it holds."""
    label = next(cell for cell in row if cell)
    return next((statistics for pattern, statistics in _SUMMARIES.items() if pattern.fullmatch(label)), ())


def _summarises(row: list[str], records: list[list[str]]) -> bool:
    """Whether a number in `row` is what its label says, to the digits shown. Otherwise the row may be a record."""
    for place, cell in enumerate(row):
        if not re.search(r"\d", cell):
            continue
        values = _column([*records, row], place)
        numbers, _ = try_numbers(values)
        decimals = len(found[1]) if (found := re.search(r"[.,](\d+)%?$", cell)) else 0
        above = numbers.iloc[:-1].dropna()
        if above.empty:  # a spreadsheet's total row counts the cells of a column of text
            expected = [values.iloc[:-1].count()]
        else:
            expected = [statistic(above[np.isfinite(above)]) for statistic in _statistics(row)]
        if np.isclose(expected, numbers.iloc[-1], rtol=1e-9, atol=0.5 * 10.0**-decimals).any():
            return True
    return False


def _column(rows: list[list[str]], place: int) -> pd.Series:
    return mark_missing(pd.Series([row[place] if place < len(row) else "" for row in rows], dtype=object))
