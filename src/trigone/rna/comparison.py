"""The description and results of one comparison between groups, for the report."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Comparison:
    name: str  # of the model or biomarker
    slug: str  # the name used in file names
    definition: str  # a sentence that defines the high group
    note: str = ""  # why there are no groups
    low: int = 0
    high: int = 0
    genes: dict[str, Any] = field(
        default_factory=dict
    )  # the summaries of the steps that test genes and apply thresholds
