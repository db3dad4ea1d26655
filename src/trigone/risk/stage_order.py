"""Finding the clinical variable that holds the tumour stage, and ordering its levels."""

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
    """The tumour stage. `rank` is indexed by patient: 0 is the earliest observed stage, and NaN is unknown."""

    name: str
    rank: pd.Series
    levels: list[str]  # by rank
    edition: int | None  # the AJCC edition

    @classmethod
    def of(cls, cohort: Cohort, comparison: StageComparison) -> Self:
        """Read the variable that `comparison` names, or else the variable called stage."""
        name = _variable(list(cohort.clinical), comparison.variable)
        derived = name == cohort.derived_stage
        if derived and comparison.ajcc_edition not in (None, 8):
            raise InputError(f'"{name}" is derived from T, N and M by the 8th edition. Remove ajcc')
        values = cohort.clinical[name]
        sort_keys = _sort_keys(values)
        order = sorted(set(sort_keys.values()))
        if len(order) < 2:
            raise InputError(f'"{name}" has fewer than two known stages')
        rank = values.astype(object).map({level: order.index(sort_key) for level, sort_key in sort_keys.items()})
        texts = {level: level if isinstance(level, str) else f"{level:g}" for level in sort_keys}
        levels = [
            "/".join(sorted(texts[level] for level in sort_keys if sort_keys[level] == sort_key)) for sort_key in order
        ]
        return cls(name, rank.astype(float), levels, 8 if derived else comparison.ajcc_edition)


def _variable(names: list[str], wanted: str | None) -> str:
    candidates = [name for name in names if "stage" in name_words(name)]
    if name := find_column(names, wanted or "stage"):
        return name
    if len(candidates) == 1 and not wanted:
        return candidates[0]
    if candidates and not wanted:
        raise InputError(f"{quoted(candidates)} could each be the stage. Name one with stage in the model's section")
    raise InputError(
        f'no clinical variable is called "{wanted or "stage"}". List its column under adjust or describe in '
        "[clinical], and name it with stage in the model's section"
    )


def _sort_keys(values: pd.Series) -> dict:
    """Return a sort key for each level. Substages count only if every patient of that stage has one."""
    levels = list(values.dropna().unique())
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return {level: (level, "") for level in levels}
    plain = {
        level: re.sub("ajcc|tnm|stage|_", " ", unicodedata.normalize("NFKC", level).casefold()) for level in levels
    }
    found = {level: _LEVEL.match(text) for level, text in plain.items() if not _UNKNOWN.fullmatch(text)}
    if unrecognised := sorted(level for level, match in found.items() if not match):
        raise InputError(
            f'the order of {quoted(unrecognised)} in "{values.name}" is not known. Give them names such as II, IIIA '
            "or T2 with levels, or list them as missing_values, under [clinical.columns]"
        )
    sort_keys = {level: (_NUMERALS[m[2] or ""], m[3] or "") for level, m in found.items() if m}
    whole = {number for number, letter in sort_keys.values() if not letter}
    return {level: (number, "" if number in whole else letter) for level, (number, letter) in sort_keys.items()}
