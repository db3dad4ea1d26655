"""Whom a model cannot score, whose scores are less reliable, and in which cohorts it cannot be validated."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from trigone.core.records import Exclusion
from trigone.core.text import listed
from trigone.risk.flags import VALIDATION, Flag, model_analysis


@dataclass(frozen=True)
class Review:
    """What a model's step found of its patients' inputs. It is stored as JSON in the step's summary."""

    flags: dict[str, list[str]] = field(default_factory=dict)  # by patient
    imputed: list[str] = field(default_factory=list)  # the scored patients for whom a training mean stands in
    refused: list[str] = field(default_factory=list)  # the patients who have inputs, but cannot be scored
    lacking: dict[str, list[str]] = field(default_factory=dict)  # by validation cohort, the inputs that nobody has

    def flag_rows(self, model: str) -> list[Flag]:
        analysis = model_analysis(model)
        return [Flag(patient, "", analysis, flag) for patient, flags in self.flags.items() for flag in flags]

    def why_not_validated(self, cohort: str) -> str:
        return f"no patient of that cohort has {listed(self.lacking[cohort], 4, last='or')}"

    def exclusions(self, model: str, membership: pd.Series, scored: pd.Series) -> Iterator[Exclusion]:
        """The patients who are not among the `scored`, and those who are but cannot validate the model."""
        refused = set(self.refused)
        for patient in membership.index.difference(scored):
            reason = f"Has {self.flags[patient][0]}" if patient in refused else "None of its inputs"
            yield Exclusion(patient, "", model_analysis(model), reason)
        for cohort, names in self.lacking.items():
            reason = f'No patient of the cohort "{cohort}" has {listed(names, 4, last="or")}'
            for patient in membership.index[(membership == cohort) & membership.index.isin(scored)]:
                yield Exclusion(patient, "", VALIDATION + model, reason)
