"""Reading whether cells are positive or negative for a marker, in the spellings that cell tables use."""

import re
from collections.abc import Collection, Container, Iterable

import pandas as pd

from trigone.core import limits
from trigone.io.cell_tables.layouts import header_key

_YES, _NO = {"1", "1.0", "true", "yes", "+", "pos", "positive"}, {"0", "0.0", "false", "no", "-", "neg", "negative"}


def signs(name: str, known: Container[str] = ()) -> dict[str, bool]:
    """The markers that a cell type names, and whether each is positive: "CD3+PD-L1-", or QuPath's "CD3: CD8".

    A hyphen may be a sign or part of a name, and a word without a sign may or may not be a marker. The `known`
    markers, in their `header_key` form, decide both.
    """
    found = {}
    for part in re.split(r"\s*[:/,;]\s*", name.strip().replace("−", "-")):
        start = 0
        for sign in re.finditer(r"[+-]", part):
            marker, rest = part[start : sign.start()].strip(" _"), part[sign.end() :]
            inner = rest.endswith(("+", "-")) and (header_key(marker) in known or re.match(r"CD\d", rest))
            if marker and (sign[0] == "+" or not rest[:1].isalnum() or inner):
                found[marker] = sign[0] == "+"
                start = sign.end()
        if not start and header_key(part) in known:
            found[part] = True
    return found


def named_markers(types: Iterable[str], markers: Collection[str] = ()) -> list[str]:
    """The markers that any of `types` names."""
    types = list(types)
    given = set(map(header_key, markers))
    named = {header_key(marker) for name in types for marker in signs(name, given)}
    limits.TYPE_MARKERS.check(len(named))
    known = given | named
    return list({header_key(marker): marker for name in types for marker in signs(name, known)}.values())


def of_type(types: pd.Series, wanted: Collection[str], markers: Collection[str] = ()) -> pd.Series:
    """Whether each cell's type is among `wanted`, or names one of them as a positive marker."""
    whole = {name.strip().casefold() for name in wanted}
    parts = set(map(header_key, wanted))
    known = parts.union(map(header_key, markers))

    def fits(name: str) -> bool:
        positive = (header_key(marker) for marker, sign in signs(name, known).items() if sign)
        return name.strip().casefold() in whole or not parts.isdisjoint(positive)

    return types.isin([name for name in types.dropna().unique() if fits(str(name))])


def as_positivity(column: pd.Series) -> pd.Series | None:
    """The column as booleans, or None if it holds more than positive and negative. A blank is not positive."""
    if column.dtype.kind == "f" and not column.dropna().isin((0, 1)).all():
        return None
    spelled = {value: str(value).strip().casefold() for value in column.dropna().unique()}
    if not spelled or not set(spelled.values()) <= _YES | _NO:
        return None
    return column.isin([value for value, text in spelled.items() if text in _YES])


def positivity_in(name: str, column: pd.Series) -> dict[str, pd.Series]:
    """Positivity by marker, if a column of unknown meaning holds 0 and 1, TRUE and FALSE, or "CD8+" and "CD8-"."""
    positive = as_positivity(column)
    if positive is not None:
        marker = re.sub(r"^phenotype[\W_]+|[\W_]*(\+|(?<![a-z])pos(itive)?)$", "", name, flags=re.IGNORECASE)
        return {marker: positive}
    if column.dtype.kind in "biuf":
        return {}
    values = column.dropna().unique()
    if len(values) > 64:
        return {}
    markers = named_markers(map(str, values))
    phenotype = re.fullmatch(r"phenotype[\W_]+(.+)", name, re.IGNORECASE)
    if phenotype and not markers:
        markers = [phenotype[1]]  # inForm labels negative cells "Other", and an image may have only those
    return {marker: of_type(column, [marker], markers) for marker in markers}
