"""The problems, exclusions and notes from reading a study's tables, collected so that all are reported at once."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from trigone.core.errors import collect_problems, raise_if_problems
from trigone.core.records import Exclusion


@dataclass
class Findings:
    """Problems stop the study. The other lists become the fields of the same names in `Cohort`."""

    problems: list[str] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def exclude(self, patients: Iterable[str], analysis: str, reason: str) -> None:
        """Record that `patients` are excluded from `analysis`."""
        self.exclusions += [Exclusion(patient, "", analysis, reason) for patient in sorted(patients)]

    def collect_problems(self) -> AbstractContextManager[None]:
        """Return a context manager that records the problems of an input error instead of raising it."""
        return collect_problems(self.problems)

    def raise_if_problems(self) -> None:
        """Raise all problems found so far, if there are any. A repeated problem is reported once."""
        raise_if_problems(dict.fromkeys(" ".join(problem.splitlines()) for problem in self.problems))
