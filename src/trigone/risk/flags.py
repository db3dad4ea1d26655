"""A patient's flags: whatever makes their numbers less reliable. Every table and page takes them from one list."""

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass

import pandas as pd

LOST = "the image was unreadable or failed, so is not used"
VALIDATION = "validation of "  # with a model's name, the analysis of those who are scored but do not validate it
STAGE_COMPARISON = "stage comparison of "  # likewise, of those who are scored but whose stage is unknown


@dataclass(frozen=True)
class Flag:
    """A row of `tables/flags.csv`. `analysis` is an image's modality, or else a model, and then `image` is empty."""

    patient: str
    image: str
    analysis: str
    flag: str

    def __str__(self) -> str:
        return f"{self.image}: {self.flag}" if self.image else self.flag

    @property
    def in_full(self) -> str:
        """The flag with its image or model, for a list that covers several models."""
        return f"{self.image or self.analysis}: {self.flag}"


def model_analysis(name: str) -> str:
    """How the column `analysis` of flags and exclusions names a model."""
    return f"model {name}"


def of_model(flags: Iterable[Flag], name: str, sources: Collection[str]) -> dict[str, list[str]]:
    """By patient, the flags that bear on a model's prediction: its own, and those of the images that it takes."""
    analyses = {*sources, model_analysis(name)}
    found: dict[str, list[str]] = {}
    for flag in flags:
        if flag.analysis in analyses:
            found.setdefault(flag.patient, []).append(str(flag))
    return found


def flag_table(flags: Iterable[Flag]) -> pd.DataFrame:
    table = pd.DataFrame(map(astuple, flags), columns=["patient", "image", "analysis", "flag"])
    return table.sort_values("patient", kind="stable")
