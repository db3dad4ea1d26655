"""Markdown tables and text, with users' text escaped."""

import re
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(text, row))} |" for row in (header, ["---"] * len(header), *rows))


def text(value: object) -> str:
    return re.sub(r"([\\`*\[\]<>|])", r"\\\1", " ".join(str(value).split()))
