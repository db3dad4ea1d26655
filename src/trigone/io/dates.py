"""Reading text as dates. The order of day and month is either proved by the values or stated, and never guessed."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

DateOrder = Literal["dmy", "mdy", "ymd"]
Parts = tuple[str, str, str]

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: place for place, name in enumerate(_NAMES.split(), 1) for length in (3, 4, len(name))}
_CLOCK = re.compile(r"([ :]|(?<=\d)t)\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?(z|[-+]\d\d:?\d\d)?$")
_PARTS = re.compile(
    r"(\d{1,4}|[a-z]+)[-/.,年 ]+(\d{1,2}|[a-z]+)[-/.,月 ]+(\d{1,4})日?"
    r"|((?:19|20)\d\d)(\d\d)(\d\d)"
    r"|(\d{1,2})([a-z]{3})(\d{4}|\d\d)"  # Stata's and SAS's 02jul2013
)

UNORDERED = 'The order of day, month and year is not certain; set date_order to "dmy", "mdy" or "ymd".'
_NO_DATE = "That is not a full date; write it as 2021-03-31, or format the cell as a date, or leave it empty."
_SWAPPED = (
    "The cells of this column that are stored as dates all have a day of 12 or less, which happens when a "
    "spreadsheet swaps day and month. Export the column again, written one way."
)


def proven_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that dates such as 31/01/2024 prove, if some prove it and none contradicts it."""
    dates = [parts for parts in map(_parts, texts) if parts and _needs_order(parts) and len(parts[2]) == 4]
    day_first = any(int(parts[0]) > 12 for parts in dates)
    month_first = any(int(parts[1]) > 12 for parts in dates)
    if day_first == month_first:
        return None
    return "dmy" if day_first else "mdy"


def try_dates(cells: pd.Series, order: DateOrder | None, *, stated: bool) -> tuple[pd.Series, pd.Series]:
    """Parse a column of dates. Returns days since 1 January of the year 1, and the reason for each unreadable cell.

    A missing or unreadable cell gives NaN. In a date such as 01/02/03 any part could be the year, so it is read only
    if the order is `stated`.
    """
    known = cells.dropna()
    parts = {text: _parts(text) for text in known.unique()}
    readings = {text: _read(found, order, stated) if found else _NO_DATE for text, found in parts.items()}
    if _looks_swapped([found for found in parts.values() if found]):
        readings |= {text: _SWAPPED for text, found in parts.items() if found and _needs_order(found)}
    faults = {text: reading for text, reading in readings.items() if isinstance(reading, str)}
    days = [np.nan if text in faults else readings.get(text, np.nan) for text in cells.tolist()]
    return pd.Series(days, cells.index, float, cells.name), known[known.isin(faults)].map(faults)


def is_like_date(text: str) -> bool:
    """Whether `text` has the form of a date. Eight digits alone do not count, as they may be an identifier."""
    parts = _parts(text)
    return parts is not None and not text.isdecimal() and all(part.isdecimal() or part in _MONTHS for part in parts)


def _parts(text: str) -> Parts | None:
    without_time = _CLOCK.sub("", unicodedata.normalize("NFKC", text).lower())
    found = _PARTS.fullmatch(without_time)
    if not found:
        return None
    first, second, third = (part for part in found.groups() if part)
    return first, second, third


def _needs_order(parts: Parts) -> bool:
    return len(parts[0]) <= 2 and all(part.isdecimal() for part in parts)


def _looks_swapped(parts: list[Parts]) -> bool:
    """A spreadsheet in another locale converts the dates that it can swap, and leaves the others as text."""
    stored = [int(found[2]) for found in parts if len(found[0]) == 4 and found[0].isdecimal()]
    typed = [max(int(found[0]), int(found[1])) for found in parts if _needs_order(found)]
    return bool(stored and typed) and max(stored) <= 12 < min(typed)


def _read(parts: Parts, order: DateOrder | None, stated: bool) -> int | str:
    if not _needs_order(parts):
        year_first = len(parts[0]) == 4 or (order == "ymd" and len(parts[2]) == 2)
        if parts[0].isalpha():
            order = "mdy"
        elif year_first:
            order = "ymd"
        else:
            order = "dmy"
    elif order is None or (len(parts[2]) < 4 and not stated):
        return UNORDERED
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    try:
        century = 0
        if len(year) == 2:
            century = 1900 if int(year) >= 69 else 2000
        date = datetime.date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return _NO_DATE
    if not datetime.date(1901, 1, 1) <= date <= datetime.date.today():
        return "That is in the future or before 1901; correct it or leave the cell empty."
    return date.toordinal()
