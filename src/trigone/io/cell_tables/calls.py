"""Reading whether cells are positive or negative for a marker, in the spellings that cell tables use."""

import re
from collections.abc import Collection, Container, Iterable

import pandas as pd

from trigone.core import limits
from trigone.io.cell_tables.names import USUAL_CHAINS, marker_key

_YES, _NO = {"1", "1.0", "true", "yes", "+", "pos", "positive"}, {"0", "0.0", "false", "no", "-", "neg", "negative"}
_LEFTOVER = {"", "other", "others", "neg", "negative", "unclassified", "unknown", "none"}


def signs(name: str, known: Container[str] = ()) -> dict[str, bool]:
    """The markers that a cell type names, and whether each is positive: "CD3+PD-L1-", or QuPath's "CD3: CD8".

    A hyphen may be a sign or part of a name, and a word without a sign may or may not be a marker. The `known`
    markers, in their `marker_key` form, decide both.
    """
    found = {}
    for part in re.split(r"\s*[:/,;]\s*", name.strip().replace("−", "-")):
        start = 0
        for sign in re.finditer(r"[+-]", part):
            marker, rest = part[start : sign.start()].strip(" _"), part[sign.end() :]
            inner = rest.endswith(("+", "-")) and (marker_key(marker) in known or re.match(r"CD\d", rest))
            if marker and (sign[0] == "+" or not rest[:1].isalnum() or inner):
                found[marker] = sign[0] == "+"
                start = sign.end()
        if not start and marker_key(part) in known:
            found[part] = True
    return found


def named_markers(types: Iterable[str], markers: Collection[str] = ()) -> list[str]:
    """The markers that any of `types` names."""
    types = list(types)
    given = set(map(marker_key, markers))
    named = {marker_key(marker) for name in types for marker in signs(name, given)}
    limits.TYPE_MARKERS.check(len(named))
    known = given | named
    return list({marker_key(marker): marker for name in types for marker in signs(name, known)}.values())


def unsigned_types(types: Iterable[str], markers: Collection[str]) -> list[str]:
    """The types that name none of `markers` and have no sign, such as "macrophage" beside "CD8+".

    Each part of a QuPath class such as "Tumor: PD-L1" counts as a type. The types of leftover cells do not count.
    """
    known = set(map(marker_key, markers))
    parts = (part.strip() for name in types for part in name.split(":"))
    unsigned = (part for part in parts if not signs(part, known) and marker_key(part) not in _LEFTOVER)
    return list({marker_key(part): part for part in unsigned}.values())


def of_type(types: pd.Series, wanted: Collection[str], markers: Collection[str] = ()) -> pd.Series:
    """Whether each cell's type is among `wanted`, or names one of them as a positive marker.

    If no type does, a name such as "SMA" finds its usual chain, "αSMA".
    """
    whole = {name.strip().casefold() for name in wanted}
    parts = set(map(marker_key, wanted))
    known = parts.union(map(marker_key, markers))

    def fits(name: str) -> bool:
        positive = (marker_key(marker) for marker, sign in signs(name, known).items() if sign)
        return name.strip().casefold() in whole or not parts.isdisjoint(positive)

    names = types.dropna().unique()
    found = [name for name in names if fits(str(name))]
    if not found and parts.isdisjoint(marker_key(marker) for name in names for marker in signs(str(name), known)):
        found = [name for name in names if fits(re.sub(f"[{USUAL_CHAINS}]", "", str(name)))]
    return types.isin(found)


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
    types = [str(value).strip() for value in values]
    markers = named_markers(types)
    if phenotype := re.fullmatch(r"phenotype[\W_]+(.+)", name, re.IGNORECASE):
        own = phenotype[1]
        unsigned = unsigned_types(types, markers)
        markers += [own if marker_key(each) == marker_key(own) else each for each in unsigned]
        markers = markers or [own]  # inForm labels negative cells "Other", and an image may have only those
    return {marker: of_type(column, [marker], markers) for marker in markers}
