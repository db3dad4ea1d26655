"""Which clinical variable is the stage, and the order of its levels."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.errors import InputError
from trigone.core.text import name_words, quoted
from trigone.io.header import find_column
from trigone.risk.model_settings import StageComparison

_NUMERALS = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "": 0} | {str(number): number for number in range(5)}
_LEVEL = re.compile(r"[≤≥ ]*y?r?[cp]?(?:t(?=a|is)()|t? ?(iv|i{1,3}|[0-4])) ?(is|[abc])?(?![a-z\d])")
_UNKNOWN = re.compile(r" *y?r?[cp]?t?x")


@dataclass(frozen=True)
class Stage:
    """`rank` is by patient, from 0 for the earliest stage that anybody has, and NaN where it is unknown."""

    name: str
    rank: pd.Series
    levels: list[str]  # by rank
    edition: int | None  # of the AJCC's manual

    @classmethod
    def of(cls, cohort: Cohort, comparison: StageComparison) -> Self:
        """The variable that `comparison` names, or else the one that is called stage."""
        name = _variable(list(cohort.clinical), comparison.variable)
        derived = name == cohort.derived_stage
        if derived and comparison.ajcc_edition not in (None, 8):
            raise InputError(f'"{name}" is derived from T, N and M by the 8th edition. Remove ajcc')
        values = cohort.clinical[name]
        places = _places(values)
        if len(order := sorted(set(places.values()))) < 2:
            raise InputError(f'"{name}" has fewer than two known stages')
        rank = values.astype(object).map({level: order.index(place) for level, place in places.items()})
        texts = {level: level if isinstance(level, str) else f"{level:g}" for level in places}
        levels = ["/".join(sorted(texts[level] for level in places if places[level] == place)) for place in order]
        return cls(name, rank.astype(float), levels, 8 if derived else comparison.ajcc_edition)


def _variable(names: list[str], wanted: str | None) -> str:
    alike = [name for name in names if "stage" in name_words(name)]
    if name := find_column(names, wanted or "stage") or (not wanted and len(alike) == 1 and alike[0]):
        return name
    if alike and not wanted:
        raise InputError(f"{quoted(alike)} could each be the stage. Name one with stage in the model's section")
    raise InputError(
        f'no clinical variable is called "{wanted or "stage"}". List its column under adjust or describe in '
        "[clinical], and name it with stage in the model's section"
    )


def _places(values: pd.Series) -> dict:
    """A key to sort each level by. Substages count only where every patient of that stage has one."""
    levels = list(values.dropna().unique())
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return {level: (level, "") for level in levels}
    plain = {
        level: re.sub("ajcc|tnm|stage|_", " ", unicodedata.normalize("NFKC", level).casefold()) for level in levels
    }
    found = {level: _LEVEL.match(text) for level, text in plain.items() if not _UNKNOWN.fullmatch(text)}
    if unread := sorted(level for level, match in found.items() if not match):
        raise InputError(
            f'the order of {quoted(unread)} in "{values.name}" is not known. Give them names such as II, IIIA or T2 '
            "with levels, or list them as missing_values, under [clinical.columns]"
        )
    places = {level: (_NUMERALS[m[2] or ""], m[3] or "") for level, m in found.items() if m}
    whole = {number for number, letter in places.values() if not letter}
    return {level: (number, "" if number in whole else letter) for level, (number, letter) in places.items()}
