"""Positive and negative calls, as tables spell them."""

import re
from collections.abc import Collection, Container, Iterable

import pandas as pd

from trigone.core import limits
from trigone.io.cell_tables.layouts import header_key

_YES, _NO = {"1", "1.0", "true", "yes", "+", "pos", "positive"}, {"0", "0.0", "false", "no", "-", "neg", "negative"}


def signs(name: str, known: Container[str] = ()) -> dict[str, bool]:
    """The markers that a cell type names, and whether each is positive: "CD3+PD-L1-", or QuPath's "CD3: CD8".

    A hyphen may be a sign or part of a name, and a word without a sign may be anything; `known` markers, in
    their `header_key` form, settle both.
    """
    found = {}
    for part in re.split(r"\s*[:/,;]\s*", name.strip().replace("−", "-")):
        start = 0
        for sign in re.finditer(r"[+-]", part):
            marker, rest = part[start : sign.start()].strip(" _"), part[sign.end() :]
            inner = rest.endswith(("+", "-")) and (header_key(marker) in known or re.match(r"CD\d", rest))
            if marker and (sign[0] == "+" or not rest[:1].isalnum() or inner):
                found[marker], start = sign[0] == "+", sign.end()
        if not start and header_key(part) in known:
            found[part] = True
    return found


def named_markers(types: Iterable[str], markers: Collection[str] = ()) -> list[str]:
    """The markers that any of `types` names."""
    types, given = list(types), set(map(header_key, markers))
    named = {header_key(marker) for name in types for marker in signs(name, given)}
    limits.TYPE_MARKERS.check(len(named))
    known = given | named
    return list({header_key(marker): marker for name in types for marker in signs(name, known)}.values())


def of_type(types: pd.Series, wanted: Collection[str], markers: Collection[str] = ()) -> pd.Series:
    """Whether each cell's type is among `wanted`, or names one of them as a positive marker."""
    whole, parts = {name.strip().casefold() for name in wanted}, set(map(header_key, wanted))
    known = parts.union(map(header_key, markers))

    def fits(name: str) -> bool:
        positive = (header_key(marker) for marker, sign in signs(name, known).items() if sign)
        return name.strip().casefold() in whole or not parts.isdisjoint(positive)

    return types.isin([name for name in types.dropna().unique() if fits(str(name))])


def yes_or_no(column: pd.Series) -> pd.Series | None:
    """The column as calls, if it holds nothing else. A blank is no call, so it is not positive."""
    if column.dtype.kind == "f" and not column.dropna().isin((0, 1)).all():
        return None
    spelled = {value: str(value).strip().casefold() for value in column.dropna().unique()}
    if not spelled or not set(spelled.values()) <= _YES | _NO:
        return None
    return column.isin([value for value, text in spelled.items() if text in _YES])


def calls_in(name: str, column: pd.Series) -> dict[str, pd.Series]:
    """The calls that a column of unknown meaning holds, by marker: 0 and 1, TRUE and FALSE, or "CD8+" and "CD8-"."""
    if (calls := yes_or_no(column)) is not None:
        return {re.sub(r"^phenotype[\W_]+|[\W_]*(\+|(?<![a-z])pos(itive)?)$", "", name, flags=re.IGNORECASE): calls}
    if column.dtype.kind in "biuf" or len(values := column.dropna().unique()) > 64:
        return {}
    markers = named_markers(map(str, values))
    if not markers and (own := re.fullmatch(r"phenotype[\W_]+(.+)", name, re.IGNORECASE)):
        markers = [own[1]]  # inForm calls the negatives "Other", and an image may have nothing else
    return {marker: of_type(column, [marker], markers) for marker in markers}
