"""Taking names apart, and putting lists and counts into a sentence."""

import re
from collections.abc import Iterable


def natural(text: str) -> list[str | int]:
    """A sort key that puts "T2" before "T10"."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text.casefold()))]


def name_words(name: str) -> list[str]:
    """The lower-case words and numbers of a column's name, which may be in camel case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def listed(items: Iterable[object], most: int = 8, *, last: str = "and") -> str:
    """Items as in "3, 4 and 9", cut short with a count after the first few."""
    texts = [str(item) for item in items]
    if len(texts) > most + 1:
        return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def quoted(items: Iterable[object], most: int = 8, *, last: str = "and") -> str:
    """`listed`, with each item in quotation marks."""
    return listed((f'"{item}"' for item in items), most, last=last)


def counted(count: int, noun: str) -> str:
    """As in "1 patient" and "2 patients"."""
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"
