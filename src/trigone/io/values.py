"""Reading the text of a table's cells as missing values and numbers."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from trigone.core.errors import raise_if_problems

Decimal = Literal[".", ","]

SPREADSHEET_ERROR = re.compile(r"#(n/?[abdv]|[¡¿]?[^\W\d][\w/]*[!?])", re.IGNORECASE)  # also in other languages
# "None" and "no" are values, and are not missing.
_MISSING = re.compile(
    r"\[?(n/?a|n\.a\.?|nan|nat|<na>|null|nd|n\.d\.?|missing|unk|unknown|discrepancy"
    r"|not[ _](available|applicable|reported|evaluated|known|recorded|assessed|done|determined))\]?"
    rf"|y?[cp]?[tnm]x|gx|'?--+|[-–—.?]|{SPREADSHEET_ERROR.pattern}|",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[0-9eE+\-.\n]*")
_THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def mark_missing(cells: pd.Series) -> pd.Series:
    """`cells` with NaN for every spelling of missing. A dash stays where the column also has "+": it means negative."""
    distinct = set(cells.dropna().tolist())
    gaps = {text for text in distinct if not text[-1:].isdigit() and _MISSING.fullmatch(text)}
    if any(plus in distinct for plus in ("+", "++", "+++")):
        gaps -= {"-", "–"}
    return cells.mask(cells.isin(gaps)) if gaps else cells


def without_errors(cells: pd.Series) -> pd.Series:
    """`cells` with NaN for a spreadsheet's errors, such as "#REF!". It suits identifiers, as "NA" may be one."""
    errors = [text for text in set(cells.dropna().tolist()) if text[:1] == "#" and SPREADSHEET_ERROR.fullmatch(text)]
    return cells.mask(cells.isin(errors)) if errors else cells


def at_row(source: str, row: object) -> str:
    """The start of a message about one row."""
    return f"{source}, row {row}" if source else f"Row {row}"


def cell_problems(source: str, cells: pd.Series, faults: pd.Series) -> list[str]:
    """A message for each of `faults`, which says by row what is wrong with the cell and what to do."""
    found = cells.loc[faults.index]
    return [
        f'{at_row(source, row)}: "{cells.name}" is "{text}". {fault}'
        for row, text, fault in zip(faults.index, found, faults, strict=True)
    ]


def parse_numbers(cells: pd.Series, *, source: str = "", decimal: Decimal | None = None) -> pd.Series:
    """A column of `read_text_table` as floats. Raises an `InputError` that lists the unreadable or ambiguous cells.

    The decimal mark is inferred from the column, unless `decimal` states it. `source` names the file.
    """
    numbers, faults = try_numbers(cells, decimal=decimal)
    raise_if_problems(cell_problems(source, cells, faults))
    return numbers


AMBIGUOUS = (
    "Its mark may be a decimal mark or may separate thousands. "
    'Write numbers without thousands separators and with a decimal point, or set decimal to "." or ",".'
)
NO_NUMBER = "That is not a number; correct it or leave the cell empty."
_MIXED = "Other cells of this column have another decimal mark; write them all one way."


def try_numbers(
    cells: pd.Series, *, decimal: Decimal | None = None, doubt_point: bool = False
) -> tuple[pd.Series, pd.Series]:
    """Parse a column of numbers. Returns them, with NaN for missing and unreadable cells, and why each is unreadable.

    "1,234" is ambiguous unless other cells of its column show the decimal mark. With `doubt_point`, so is "1.234".
    """
    known = cells.dropna()
    if decimal != "," and not doubt_point:
        plain = _plain(known)
        if plain is not None:
            return plain.reindex(cells.index), known.iloc[:0]
    texts = _tidy(known.unique())
    mark = decimal or _proven_mark(texts.values())
    readings = {text: _read(tidy, mark, doubt_point) for text, tidy in texts.items()}
    faults = {text: reading for text, reading in readings.items() if isinstance(reading, str)}
    numbers = [np.nan if text in faults else readings.get(text, np.nan) for text in cells.tolist()]
    return pd.Series(numbers, cells.index, float, cells.name), known[known.isin(faults)].map(faults)


def has_decimal_commas(cells: pd.DataFrame) -> bool:
    """Whether a table has numbers with decimal commas, so that "1.234" in it may mean 1,234."""
    sample = "\n".join(cell for cell in cells.head(200).to_numpy().ravel() if isinstance(cell, str) and "," in cell)
    return re.search(r"^-?[\d.]*\d,(\d\d?|\d{4,})$", sample, re.MULTILINE) is not None


def _plain(known: pd.Series) -> pd.Series | None:
    if not _PLAIN.fullmatch("\n".join(known.tolist())):
        return None
    try:
        return pd.Series(known.to_numpy(object).astype(float), known.index, name=known.name)
    except ValueError:
        return None


def _tidy(texts: Iterable[str]) -> dict[str, str]:
    tidy = {text: unicodedata.normalize("NFKC", text).replace("−", "-") for text in texts}
    # "%" is dropped only if every cell has it, since otherwise the other cells may be fractions.
    if all(text.endswith("%") or text == "0" for text in tidy.values()):
        return {text: value.removesuffix("%").rstrip() for text, value in tidy.items()}
    return tidy


def _proven_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that the texts prove, "mixed" plus the commoner mark if they disagree, or None."""
    votes = {".": 0, ",": 0}
    for text in texts:
        fits = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]
        if len(fits) == 1:
            votes[fits[0]] += 1
    if votes["."] and votes[","]:
        return "mixed" + max(votes, key=votes.__getitem__)
    return next((mark for mark, count in votes.items() if count), None)


def _read(text: str, mark: str | None, doubt_point: bool) -> float | str:
    unsettled = mark not in _SPELLINGS
    if unsettled and (_THOUSANDS[","].fullmatch(text) or (doubt_point and _THOUSANDS["."].fullmatch(text))):
        return AMBIGUOUS
    mark = mark[-1] if mark else "."
    if _SPELLINGS[mark].fullmatch(text):
        return float(re.sub("[., '’]", lambda found: "." if found[0] == mark else "", text))
    return _MIXED if any(spelling.fullmatch(text) for spelling in _SPELLINGS.values()) else NO_NUMBER
