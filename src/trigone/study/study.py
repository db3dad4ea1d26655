"""A study folder and its verbs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from trigone.core.errors import InputError, refuse
from trigone.core.progress import TIMEOUT_S, Progress, silent
from trigone.io.table import write_table
from trigone.study.checking import Checked, check_plan
from trigone.study.digests import Digests
from trigone.study.gathering import gather
from trigone.study.loose_slides import write_exclusions
from trigone.study.plan import Plan
from trigone.study.run_record import record_run
from trigone.study.runner import chain_states, running_in
from trigone.study.settings import RESULTS, SETTINGS, read_settings
from trigone.study.step import State


@dataclass(frozen=True)
class Ran:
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

    def check(self, *, timeout_s: float = TIMEOUT_S, progress: Progress = silent) -> Checked:
        """Every problem in the settings, tables, images and model. It writes nothing."""
        try:
            return check_plan(Plan(self.path), timeout_s, progress)
        except InputError as error:
            return Checked(error.problems)

    def run(self, *, device: str = "auto", timeout_s: float = TIMEOUT_S, progress: Progress = silent) -> Ran:
        """Do whatever is out of date, through to the report. An image that fails is excluded, and the rest go on."""
        began = datetime.now(UTC)
        read_settings(self.path)  # before a results folder is made in what is no study
        with running_in(self.path / RESULTS, timeout_s, progress) as runner:
            plan = Plan(self.path, write_splits=True)
            refuse(plan.problems)
            chains = plan.chains(device)
            for name, why in runner.hash_files(chains.sources).items():
                chains.failed[name] = why
                del chains.by_image[name], chains.sources[name]
            refuse(plan.repeats(chains, runner.digests))
            gathered = gather(plan, runner.run_images(chains.by_image) | _as_states(chains.failed))
            write_table(gathered.biomarkers.reset_index(), plan.results / "biomarkers.csv")
            write_exclusions(gathered.exclusions, plan.results)
            findings = runner.run_one(gathered.report).summary["findings"]
            record_run(plan, began, device, runner.timings)
        report = plan.results / "report.html"
        return Ran(
            report, gathered.biomarkers, tuple(findings), gathered.failed, tuple(plan.notes), len(runner.timings)
        )

    def status(self) -> pd.DataFrame:
        """A row for each image and one for the report, with columns `item`, `patient`, `state` and `why`.

        A state is done, to do, stale, failed or excluded. It writes nothing, and hashes no slide.
        """
        plan = Plan(self.path, download=False)
        refuse(plan.problems)
        digests, chains = Digests(plan.results, writable=False), plan.chains()
        states = {name: chain_states(chain, digests) for name, chain in chains.by_image.items()} | _as_states(
            chains.failed
        )
        rows = [
            (row.name, row.patient, *(("excluded", row.left_out) if row.left_out else _told(states[row.name][-1])))
            for row in plan.rows
        ]
        if waiting := sum(found[-1].kind in ("to do", "stale") for found in states.values()):
            report = State(
                "stale" if (plan.results / "report.html").exists() else "to do", f"waits for {waiting} image(s)"
            )
        else:
            report = gather(plan, states).report.state(digests)
        return pd.DataFrame([*rows, ("report", "", *_told(report))], columns=["item", "patient", "state", "why"])


def _as_states(failed: dict[str, str]) -> dict[str, list[State]]:
    return {name: [State("failed", why)] for name, why in failed.items()}


def _told(state: State) -> tuple[str, str]:
    return state.kind, state.why
