"""The `[rna]` section of a study."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.records import Exclusion, Exhibit
from trigone.study.modality import Call, Work
from trigone.study.settings import StudySettings


class Expression:
    """It lives in the planning process, reads only small files, and lists what is wrong in `problems`."""

    def __init__(self, folder: Path, results: Path, settings: StudySettings, cohort: Cohort) -> None:
        self.problems: list[str] = []
        self.notes: list[str] = []

    def checks(self) -> list[Call]:
        """For `check`: calls that raise an `InputError` for what is wrong with the files, and may return notes."""
        return []

    def analyse(
        self, work: Work, biomarkers: pd.DataFrame, groups: Mapping[str, pd.Series]
    ) -> tuple[list[Exhibit], list[Exclusion]]:
        """`groups` has each model's "low" or "high" by patient, which is out of fold in the development cohort."""
        return [], []
