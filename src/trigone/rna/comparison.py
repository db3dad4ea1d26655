"""What is known of one comparison of groups, as the report is told it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Comparison:
    name: str  # of the model or biomarker
    slug: str  # names its files
    definition: str  # a sentence that says who is high
    note: str = ""  # why there are no groups
    low: int = 0
    high: int = 0
    genes: dict[str, Any] = field(default_factory=dict)  # the summaries of the steps that test and call genes
