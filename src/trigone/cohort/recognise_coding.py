"""Recognising which values of a status column mean the event, from the values' words or the column's name."""

import re

from trigone.cohort.matching import key
from trigone.cohort.status import may_be_reversed
from trigone.core.text import name_words

_DEAD = {"dead": True, "deceased": True, "died": True, "death": True, "alive": False, "living": False}
_ANY_EVENT = {"event": True, "censored": False, "recurred/progressed": True, "diseasefree": False}
_YES = {"1": True, "yes": True, "y": True, "0": False, "no": False, "n": False}  # TRUE and FALSE count as 1 and 0

_NAMES_EVENT = re.compile(
    r"\b(events?|deaths?|dead|died|deceased|prog|responded|responder)\b|\b(recur|relaps|progress)"
)
_NAMES_NO_EVENT = re.compile(r"((is|os|[prd]f[si]|[dc]ss) )?(censored|alive|living)")
_NEGATION = re.compile(r"\b(no|non|not|without)\b|free\b")
_FREE_SURVIVAL_EVENT = re.compile(r".* free (survival )?event")
_LEGEND = re.compile(r"(?<![\d.])([012])\s*[=:]\s*([^\W\d_][^\d,;()\[\]]*)")
_CODE = re.compile(r"(?<![\w.])[012](?![\w.])")


def meanings(name: str, values: list[str], *, is_death: bool) -> list[bool] | None:
    """Return whether each of a column's `values` means the event, or None unless the table says so for all of them.

    Numbers alone never say so: registries code vital status as 0 for dead, and others as 0 for alive. `is_death` says
    whether the event is death from any cause.
    """
    legend = {code: label.strip(" /") for code, label in _LEGEND.findall(name)}  # as in "Status (0 = dead, 1 = alive)"
    yes_means = _yes_means(_LEGEND.sub("", name))
    found = [_meaning(legend.get(key(value), "") if legend else value, yes_means, is_death) for value in values]
    if legend and len(values) == 2 and found.count(None) == len(values) - len(legend) == 1:
        found = [True not in found if meaning is None else meaning for meaning in found]  # as in "Status (0 = dead)"
    if set(found) != {True, False}:
        return None
    return [bool(meaning) for meaning in found]


def _yes_means(name: str) -> bool | None:
    """Whether "yes" in a column of this name means the event, as in "died", or None if the name does not say."""
    if _CODE.search(re.sub(r"\b(0 ?/ ?1|1 ?/ ?0)\b|\d+[- ]?(y|year|month)", "", name)):
        return None  # a legend in a form that was not understood
    words = " ".join(name_words(name))
    if _NAMES_NO_EVENT.fullmatch(words):
        return False
    if _FREE_SURVIVAL_EVENT.fullmatch(words):
        return True
    if _NAMES_EVENT.search(words) and not _NEGATION.search(words) and not may_be_reversed(name):
        return True
    return None


def _meaning(value: str, yes_means: bool | None, is_death: bool) -> bool | None:
    coded = re.fullmatch(r"([01]):(\D.*)", value)  # cBioPortal's "1:DECEASED"
    word = key(coded[2] if coded else value)
    if word in _ANY_EVENT:
        return _ANY_EVENT[word]
    if word in _DEAD and is_death:
        return _DEAD[word]
    if coded:
        return coded[1] == "1"
    if word in _YES and yes_means is not None:
        return _YES[word] == yes_means
    return None
