"""How cells are compared with each other and with settings, and how lists of them are put in a sentence."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

_NUMBER = re.compile(r"[-+]?\d+(\.\d+|,0)?(e[-+]\d+)?")


def key(text: str) -> str:
    """What two spellings of one value share: "Dead" and "dead", or "1" and "1.0"."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if len(folded) < 16 and _NUMBER.fullmatch(folded):
        return repr(float(folded.replace(",", "."))).removesuffix(".0")
    return folded


def keys(cells: pd.Series) -> pd.Series:
    """The `key` of every cell; NaN stays."""
    return cells.map({text: key(text) for text in cells.dropna().unique()}).astype(object)


def among(cells: pd.Series, values: Iterable[str]) -> pd.Series:
    """Whether each cell is one of `values`."""
    return keys(cells).isin({key(value) for value in values})


def natural(text: str) -> list[str | int]:
    """A sort key that puts "T2" before "T10"."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text.casefold()))]


def name_words(name: str) -> list[str]:
    """The lower-case words and numbers of a column's name, which may be in camel case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def listed(items: Iterable[object], last: str = "and", most: int = 8) -> str:
    """Items as in "3, 4 and 9", cut short with a count after the first few."""
    texts = [str(item) for item in items]
    if len(texts) > most + 1:
        return f"{', '.join(texts[:most])} and {len(texts) - most} more"
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def quoted(items: Iterable[object], last: str = "and", most: int = 8) -> str:
    """`listed`, with each item in quotation marks."""
    return listed((f'"{item}"' for item in items), last, most)


def counted(count: int, noun: str) -> str:
    """As in "1 patient" and "2 patients"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
