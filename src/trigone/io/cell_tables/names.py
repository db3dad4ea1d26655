"""Comparing the names of columns and markers, and separating a marker's name from its dye's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import lru_cache

DYE = re.compile(
    r"(?<![a-z0-9])((opal|alexa[\W_]*(fluor)?|af|atto|cy|cf)[\W_]*\d+(\.\d)?|fitc|tritc|texas[\W_]*red|e?gfp)(?![a-z0-9])",
    re.IGNORECASE,
)
_OTHER_DYES_AND_CHANNELS = re.compile(r"|(channel|column|no|dye|ch|c|dylight|efluor)\d+|[3-8]\d\d(nm)?|txred|pe")
USUAL_CHAINS = "αε"  # which a marker's name often leaves out, as in SMA and CD3
# Each Greek letter becomes the Latin one that stands for it in gene symbols, such as CD8A and PRKCQ.
_GREEK_LETTERS = str.maketrans("αβγδεζηθκλ", "abgdezhqkl")
_SPELLED_LETTERS = {"alpha": "a", "beta": "b", "gamma": "g", "delta": "d", "epsilon": "e"}
_SPELLED_LETTERS |= {"zeta": "z", "theta": "q", "kappa": "k", "lambda": "l"}
_SPELLED = re.compile("|".join(_SPELLED_LETTERS))
_BRACKETED = re.compile(r"(.+?)(?:\s*\(|\.\.)(.*)", re.DOTALL)  # R writes "CD3 (Opal 570)" as "CD3..Opal.570."


@lru_cache(maxsize=2**16)
def header_key(name: str) -> str:
    """The letters and digits of a name. R's rewriting of a header, and the spelling of µ, make no difference to it.

    It recognises the names that programs write. It drops Greek letters, so markers are compared by `marker_key`.
    """
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=2**16)
def marker_key(name: str) -> str:
    """A form that is the same for the spellings of one marker, such as "ERα", "ER-alpha" and "ERa", but not "ERβ"."""
    text = unicodedata.normalize("NFKC", name).replace("ß", "β").casefold()
    text = _SPELLED.sub(lambda found: _SPELLED_LETTERS[found[0]], text).translate(_GREEK_LETTERS)
    return re.sub(r"[^\w#]|_", "", text)  # a second channel called CD3 is "CD3 #2", which is not CD32


def before_bracket(name: str) -> str:
    """The start of a name: "CD3" for "CD3 (Opal 570)", and "Cy5" for "Cy5 (CD8)"."""
    found = _BRACKETED.fullmatch(name)
    return (found[1] if found else name).strip()


def bracketed_marker(name: str) -> str:
    """The marker of a name that has the dye or channel first, such as "Cy5 (CD8)". It is "" for any other name."""
    found = _BRACKETED.fullmatch(name)
    if not found or not _is_dye(found[1]) or _is_dye(found[2]):
        return ""
    return found[2].strip(" ).")


def _is_dye(text: str) -> bool:
    return _OTHER_DYES_AND_CHANNELS.fullmatch(marker_key(DYE.sub("", text))) is not None


def short_names(*groups: Collection[str]) -> dict[str, str]:
    """Each name without the dye that follows it in brackets.

    A name stays whole if its marker is in the brackets, or if another name of its group would be shortened alike.
    """
    ambiguous = set()
    for names in groups:
        counts = Counter(map(before_bracket, names))
        ambiguous |= {short for short, count in counts.items() if count > 1}
    shortened = {}
    for names in groups:
        for name in names:
            short = before_bracket(name)
            shortened[name] = name if short in ambiguous or bracketed_marker(name) else short
    return shortened
