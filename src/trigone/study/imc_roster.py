"""The IMC images of a run: how far each has come, whose it is, and which have failed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trigone.study.images import ImageRow
from trigone.study.modality import ModalityContext, StepRunner
from trigone.study.step import State, Step
from trigone.workflows.imc_job import MEASURED


class Roster:
    """Images are kept in the order of their names, so that nothing depends on the order of `images.csv`."""

    def __init__(
        self,
        runner: StepRunner,
        context: ModalityContext,
        images: Mapping[str, ImageRow],
        states: Mapping[str, list[State]],
    ) -> None:
        self.runner, self.context, self.states = runner, context, dict(states)
        self._images = {name: images[name] for name in sorted(images)}
        self.failed = {name: states[name][-1].why for name in images if states[name][-1].kind != "done"}
        self.summaries = {name: states[name][-1].summary for name in self.usable}  # of each first chain's last step

    @property
    def usable(self) -> dict[str, ImageRow]:
        return {name: row for name, row in self._images.items() if name not in self.failed}

    def by_patient(self, *, development: bool = False) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, row in self.usable.items():
            if not development or row.patient in self.context.development:
                found.setdefault(row.patient, []).append(name)
        return found

    def measured(self, name: str) -> Path:
        return self.context.results / "images" / name / MEASURED

    def fitted(self, name: str) -> Path:
        """A file that was fitted to development patients: this study's, or a frozen model's."""
        return (self.context.frozen.folder if self.context.frozen else self.context.results / "cohort") / name

    def run(self, steps: Mapping[str, Step]) -> dict[str, dict[str, Any]]:
        """Run a further step for each of some images, and return the summaries of those that succeed."""
        for name, states in self.runner.run_images({name: [step] for name, step in steps.items()}).items():
            self.states[name] = [*self.states[name], *states]
            if states[-1].kind != "done":
                self.failed[name] = states[-1].why
        return {name: self.states[name][-1].summary for name in steps if name not in self.failed}

    def fit(self, name: str, function: str, files: Mapping[str, list[Path]], arguments: Mapping[str, Any]) -> State:
        """Run a step on the cohort."""
        return self.runner.run_one(Step(name, 1, function, self.context.results / "cohort", files, arguments))
