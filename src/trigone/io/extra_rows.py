"""Recognising the rows of a table that hold no record: units under the header, and totals at the foot."""

import re
from collections.abc import Callable, Sequence
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from trigone.io.values import mark_missing, try_numbers

Rows = dict[int, list[str]]  # by row number; none is blank
Statistic = Callable[[pd.Series], float]

TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计) ?:?", re.IGNORECASE)
_SUMMARIES: dict[re.Pattern[str], Sequence[Statistic]] = {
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
_IDENTIFIER = re.compile(r"[\w.-]*[^\W\d][ ._-]?\d[\w.-]*")
_PROBE_ROWS = 60


def without_extra_rows(rows: Rows) -> Rows:
    """The rows under a header, less a first row of units and last rows that summarise the others."""
    rows = dict(rows)
    first = list(islice(rows.values(), _PROBE_ROWS))
    if len(first) > 1 and _holds_units(first[0], first[1:]):
        del rows[next(iter(rows))]
    for number in _summary_rows(rows):
        del rows[number]
    return rows


def _summary_rows(rows: Rows) -> list[int]:
    """The numbers of the last rows that summarise those above them.

    A patient may be called Max, and may well have the highest status. So rows are summaries only if all their values
    are what their labels say, and if they have a cell that no record has.
    """
    numbers, cells = list(rows), list(rows.values())
    first = len(cells)
    while first > max(2, len(cells) - len(_SUMMARIES)) and _statistics(cells[first - 1]):
        first -= 1
    for start in range(first, len(cells)):
        records = cells[:start]
        found = [number for number in numbers[start:] if _summarises(rows[number], records)]
        if numbers[start] in found and not all(_may_be_record(rows[number], records) for number in found):
            return found
    return []


def _holds_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has only dashes, or else no value of its columns and a unit above a column of numbers."""
    words = {place: cell for place, cell in enumerate(row) if cell and cell not in _DASHES}
    if not words:
        return len(row) > 1 and not row[0]
    if not any(map(_UNITS.fullmatch, words.values())) or any(map(_NUMBER.fullmatch, words.values())):
        return False
    if any(_IDENTIFIER.fullmatch(cell) and not _UNITS.fullmatch(cell) for cell in words.values()):
        return False
    columns = {place: _column(below, place).dropna().tolist() for place in words}
    if any(cell in columns[place] for place, cell in words.items()):
        return False
    numeric = [place for place, cells in columns.items() if cells and all(map(_NUMBER.fullmatch, cells))]
    return any(_UNITS.fullmatch(words[place]) for place in numeric)


def _label_place(row: list[str]) -> int:
    return next(place for place, cell in enumerate(row) if cell)


def _statistics(row: list[str]) -> Sequence[Statistic]:
    """What the row's first value says that it holds."""
    label = row[_label_place(row)]
    return next((statistics for pattern, statistics in _SUMMARIES.items() if pattern.fullmatch(label)), ())


def _summarises(row: list[str], records: list[list[str]]) -> bool:
    """Whether `row` has values beside its label, and each is what the label says."""
    places = mark_missing(pd.Series(row, dtype=object)).dropna().index.drop(_label_place(row))
    return len(places) > 0 and all(_ends_in(_statistics(row), _column([*records, row], place)) for place in places)


def _ends_in(statistics: Sequence[Statistic], column: pd.Series) -> bool:
    """Whether a column's last cell is one of the `statistics` of the others, to the digits shown."""
    numbers, _ = try_numbers(column)
    above = numbers.iloc[:-1][np.isfinite]
    expected = [statistic(above) for statistic in statistics]
    if above.empty:  # a spreadsheet's total row counts the cells of a column of text
        expected = [column.iloc[:-1].count()]
    decimals = len(found[1]) if (found := re.search(r"[.,](\d+)%?$", str(column.iloc[-1]))) else 0
    return bool(np.isclose(expected, numbers.iloc[-1], rtol=1e-9, atol=0.5 * 10.0**-decimals).any())


def _may_be_record(row: list[str], records: list[list[str]]) -> bool:
    """Whether each cell beside the label, even a blank one, is found in its column among the records."""
    columns = enumerate(zip_longest(*records, row, fillvalue=""))
    return all(column[-1] in column[:-1] for place, column in columns if place != _label_place(row))


def _column(rows: list[list[str]], place: int) -> pd.Series:
    return mark_missing(pd.Series([row[place] if place < len(row) else "" for row in rows], dtype=object))
