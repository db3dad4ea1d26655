"""A study folder and its verbs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pandas as pd

from trigone.core.errors import InputError, ResourceError, UnexpectedError, raise_if_problems
from trigone.core.progress import TIMEOUT_S, Progress, silent
from trigone.io.table import write_table
from trigone.risk.models.groups import groups_of
from trigone.study.checking import CheckResult, check_plan
from trigone.study.cluster_settings import lacking
from trigone.study.digests import Digests
from trigone.study.exclusions import write_exclusions
from trigone.study.failures import keep_traceback
from trigone.study.gathering import StudyMeasurements, failures, gather, measure, measure_all, report_step
from trigone.study.looking import DryRunner, OutOfDateError
from trigone.study.modality import StepRunner
from trigone.study.models import FittedModels, fit_models, write_predictions
from trigone.study.plan import Plan
from trigone.study.predicting import PredictionResult, predict
from trigone.study.run_record import record_run
from trigone.study.runner import running_in
from trigone.study.settings import RESULTS, SETTINGS, read_settings
from trigone.study.step import State, Step
from trigone.study.workers import ExecutorConfig

if TYPE_CHECKING:
    from trigone.study.exporting import ExportResult
    from trigone.viewer.server import Viewer


@dataclass(frozen=True)
class RunResult:
    """What a run gave. `steps` counts those that were out of date."""

    report: Path
    biomarkers: pd.DataFrame
    findings: tuple[str, ...]
    failed: dict[str, str]  # the reason, by image
    notes: tuple[str, ...]
    steps: int


class Study:
    """The study in a folder. Every verb reads its files afresh."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path).resolve()
        self.path = path.parent if path.name == SETTINGS else path

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def init(self) -> list[str]:
        """Draft `study.toml` and `images.csv` from the files in the folder, unless they exist. Returns notes."""
        from trigone.study.drafting import draft_study

        return draft_study(self.path)

    def check(self, *, timeout_s: float = TIMEOUT_S, progress: Progress = silent) -> CheckResult:
        """Every problem in the settings, tables, images and model. It writes nothing."""
        try:
            checked = check_plan(plan := Plan(self.path), timeout_s, progress)
        except InputError as error:
            return CheckResult(error.problems)
        except (UnexpectedError, ResourceError) as error:
            keep_traceback(error)
            return CheckResult((str(error),))
        return replace(checked, problems=(*checked.problems, *(lacking(slurm=True) if plan.settings.cluster else ())))

    def run(
        self,
        *,
        device: str = "auto",
        scheduler: str | None = None,
        timeout_s: float = TIMEOUT_S,
        progress: Progress = silent,
    ) -> RunResult:
        """Do whatever is out of date, through to the report. An image that fails is excluded, and the rest go on.

        `scheduler` is the address of a Dask scheduler, or "local" for this machine in spite of `[cluster]`.
        """
        began = datetime.now(UTC)
        executor = ExecutorConfig(
            scheduler, read_settings(self.path).cluster
        )  # before a results folder is made in what is no study
        with running_in(self.path / RESULTS, timeout_s, progress, executor) as runner:
            plan = Plan(self.path, write_splits=True)
            raise_if_problems(plan.problems)
            measurements = measure_all(plan, runner, device)
            write_table(measurements.biomarkers.reset_index(), plan.results / "biomarkers.csv")
            write_exclusions(measurements.exclusions, plan.results)
            write_predictions(plan, models := fit_models(plan, measurements, runner, device))
            report = _report_step(plan, measurements, models, runner)
            write_exclusions(report.arguments["exclusions"], plan.results)
            findings = tuple(runner.run_one(report).summary["findings"])
            record_run(plan, began, device, runner.timings)
        notes = (*plan.notes, *measurements.notes)
        page = plan.results / "report.html"
        return RunResult(page, measurements.biomarkers, findings, measurements.failed, notes, len(runner.timings))

    def predict(
        self,
        model: str | Path,
        *,
        device: str = "auto",
        scheduler: str | None = None,
        timeout_s: float = TIMEOUT_S,
        progress: Progress = silent,
    ) -> PredictionResult:
        """Measure the patients as the frozen `model` was measured, predict them, and validate it on their outcomes."""
        return predict(self.path, Path(model).resolve(), device, scheduler, timeout_s, progress)

    def view(
        self, *, port: int = 0, browser: bool = True, sam: str | Path | None = None, device: str = "auto"
    ) -> "Viewer":
        """Start the viewer in the background. It has `.address`, `.wait()` and `.close()`, and is a context manager.

        Port 0 is any free one. `sam` names the model that outlines what is clicked, in place of the default.
        """
        viewer = resolve_name("trigone.viewer.server:Viewer")(self, port, sam, device)  # the viewer is a layer above
        if browser:
            viewer.open_browser()
        return viewer

    def export(
        self, out: str | Path | None = None, formats: Sequence[str] = (), *, progress: Progress = silent
    ) -> "ExportResult":
        """Write each of `formats`, or all that suit the study, into a new folder under `out` (`results/export`)."""
        from trigone.study.exporting import export_study

        return export_study(self.path, out, formats, progress=progress)

    def status(self) -> pd.DataFrame:
        """A row for each image, then for each step on the cohort, with columns `item`, `patient`, `state` and `why`.

        A state is done, to do, stale, failed or excluded. The last row is the report's. It writes nothing, and hashes
        no slide.
        """
        plan = Plan(self.path, download=False)
        raise_if_problems(plan.problems)
        dry_runner, sources = DryRunner(Digests(plan.results, writable=False)), plan.sources()
        measured, waits = {}, []
        for name in plan.modalities:
            try:
                measured[name] = measure(plan, name, sources, dry_runner, "auto")
            except OutOfDateError as reason:
                waits.append(str(reason))
        try:
            if waits:
                raise OutOfDateError("; ".join(waits))
            measurements = gather(plan, sources, measured)
            report = _report_step(
                plan, measurements, fit_models(plan, measurements, dry_runner, "auto"), dry_runner
            ).state(dry_runner.digests)
        except OutOfDateError as reason:
            report = State("stale" if (plan.results / "report.html").exists() else "to do", str(reason))
        images = dry_runner.images | {name: State("failed", why) for name, why in failures(sources, measured).items()}
        rows = [
            (row.name, row.patient, *(("excluded", row.left_out) if row.left_out else _told(images.get(row.name))))
            for row in plan.rows
        ]
        rows += [(name, "", *_told(state)) for name, state in {**dry_runner.steps, "report": report}.items()]
        return pd.DataFrame(rows, columns=["item", "patient", "state", "why"])


def _report_step(plan: Plan, measurements: StudyMeasurements, models: FittedModels, runner: StepRunner) -> Step:
    """Analyse gene expression, which needs the models' groups, and return the report's step."""
    groups = {name: groups_of(table) for name, table in models.predictions.items()}
    report_sections, exclusions = (
        plan.expression.analyse(runner, measurements.biomarkers, groups) if plan.expression else ([], [])
    )
    exclusions = [*measurements.exclusions, *models.exclusions, *exclusions]
    return report_step(plan, measurements, models.records, report_sections, exclusions)


def _told(state: State | None) -> tuple[str, str]:
    return (state.kind, state.why) if state else ("to do", "not run yet")
