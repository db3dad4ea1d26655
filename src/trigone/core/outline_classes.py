"""What the class of a drawn outline means, as people word it: "Tumor (no necrosis)", "non-ROI" or "Tumor: Positive"."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from trigone.core.text import name_words

Kind = Literal["excluded", "tumour", "tissue", "ambiguous", ""]

# Each pattern is matched against whole words.
# Some also fit words that were run together, such as "cauteryartefact" and "benignglands".
_ORDERS = r"(to)?(ignored?|excluded?|exclusions?)(me|area|region|zone)?|nonroi"
_NOT_NEGATED = r"(?![a-z]*(free$|(no|non|without)(art|necro)))"
ARTEFACT = rf"{_ORDERS}|{_NOT_NEGATED}[a-z]*art[ei]fact[a-z]*|(tissue)?fold(s|ed|ing)?|debris|blur(red|ry)?"
NOT_TUMOUR = rf"{ARTEFACT}|{_NOT_NEGATED}((tumou?r)?necro|benign|normal(?!i[sz]))[a-z]*"
_TUMOUR = r"(main|invasive)?(tumou?r|cancer|carcinoma)(s|core|mass|bulk|area|bed)?"
_TISSUE = r"tissue|region|roi"
_NEUTRAL = r"\d+|area|region|roi|tissue|whole|positive|negative|annotation"
_OF_TUMOUR = rf"{_NEUTRAL}|main|primary|viable|(non)?invasive|urothelial|core|cent(re|er)|mass|bulk|bed|high|low|grade"
_BESIDE_EXCLUDED = rf"{_OF_TUMOUR}|adjacent|in|of|to|cells?|mucosa|urothelium|epithelium|cautery|crush"

_NEGATES_REST = r"no|not|without|sans|minus|except|excl|excluding|lacking"
_NEGATES_LAST = r"free|removed"
_JOINS = r"and|or|with|plus|incl|including|mixed|vs"
_SYMBOLS = {
    r"\bw[/.]?o\b": " without ",
    r"\bw/|[+&/,]": " and ",
    r"\bfree (of|from)\b": "without",
    r"\bnon(?=[a-z])": "non ",
}
_LONGEST = 200  # characters that are read of a class
_PART_END = re.compile(r"[()\[\]{}:;]|\s[-–]\s")


@dataclass
class _Part:
    """The start of a class, or what follows a colon or lies in brackets."""

    words: list[str]  # without those that are negated
    is_aside: bool  # in brackets or after a dash, which may mean "minus"


@lru_cache(maxsize=1024)
def outline_kind(label: str, excluding: str = NOT_TUMOUR) -> Kind:
    """Whether a class marks an area to exclude, the tumour or the tissue.

    Parameters
    ----------
    label : str
        The outline's class.
    excluding : str, default `NOT_TUMOUR`
        The pattern of the words that exclude an area. With `ARTEFACT`, necrosis and benign tissue are kept.

    Returns
    -------
    str
        "excluded", "tumour" or "tissue". It is "ambiguous" for a class that names both something to keep and something
        to exclude, such as "Tumor with necrosis", and "" for any other class.
    """
    parts = _parts(label[:_LONGEST])
    words = [word for part in parts for word in part.words]
    if _has(words, excluding):
        return "ambiguous" if _keeps_too(parts, excluding) else "excluded"
    if excluding == NOT_TUMOUR and _is_only(words, "urothelium", _NEUTRAL):
        return "excluded"
    if words == ["core"] or _is_only(words, _TUMOUR, _OF_TUMOUR):
        return "tumour"
    return "tissue" if _is_only(words, _TISSUE, _NEUTRAL) else ""


def _parts(label: str) -> list[_Part]:
    parts: list[_Part] = []
    starts = ["", *_PART_END.findall(label)]
    for start, text in zip(starts, _PART_END.split(label), strict=True):
        for symbol, word in _SYMBOLS.items():
            text = re.sub(symbol, word, text, flags=re.IGNORECASE)
        words = name_words(text)
        after_kept = _has([word for part in parts for word in part.words], _TUMOUR, _TISSUE)
        parts.append(_Part(_affirmed(words, after_kept), start.strip() in ("(", "[", "{", "-", "–")))
    return parts


def _affirmed(words: list[str], after_kept: bool) -> list[str]:
    """The words that are not negated. `after_kept` says that an earlier part of the class names tumour or tissue."""
    text = re.sub(r"\b(non?|not) (roi|relevant)\b", "nonroi", " ".join(words)).replace("non invasive", "noninvasive")
    text = re.sub(rf"\b({_TUMOUR}|necrosis) negative\b", "", text)
    if after_kept:  # as in "Tumor (necrosis excluded)" and "Tumor (exclude necrosis)"
        text = re.sub(r"^.+ excluded$|^(exclude|ignore) .+", "", text)
    text = re.sub(rf"\b({_TUMOUR}|{_TISSUE}) ((exclude|ignore) .+|(necrosis|art[ei]facts?) excluded$)", r"\1", text)
    text = re.sub(rf"\bnon \w+|\b\w+ ({_NEGATES_LAST})\b", "", text)
    text = re.sub(rf"(\band )?\b({_NEGATES_REST})\b.*", "", text)
    return re.sub(r"\band\s*$", "", text).split()


def _keeps_too(parts: list[_Part], excluding: str) -> bool:
    """Whether a class with an excluding word also names something that is measured, and gives no order to exclude."""
    words = [word for part in parts for word in part.words]
    if _has(words, _ORDERS):
        return False
    members = [each.split() for each in re.split(rf"\b(?:{_JOINS})\b", " ".join(words))]
    if any(_has(each, _TUMOUR, _TISSUE, "stroma") and not _has(each, excluding) for each in members):
        return True
    outside = [word for part in parts if not part.is_aside for word in part.words]
    if not _has(outside, _TUMOUR):
        return False
    is_understood = all(_has([word], _TUMOUR, excluding, _BESIDE_EXCLUDED) for word in outside)
    return not (is_understood and _has(outside, excluding))  # as in "Tumor near necrosis" or "Tumor (necrosis)"


def _has(words: list[str], *patterns: str) -> bool:
    return any(re.fullmatch(pattern, word) for pattern in patterns for word in words)


def _is_only(words: list[str], pattern: str, besides: str) -> bool:
    return _has(words, pattern) and all(_has([word], pattern, besides) for word in words)
