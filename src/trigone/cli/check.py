from typing import Annotated

import typer

from trigone.cli.options import StudyFolder, Timeout
from trigone.cli.output import fail, note, progress_bars, say
from trigone.core.grouping import group_by_cause
from trigone.core.progress import TIMEOUT_S

InFull = Annotated[bool, typer.Option("--all", help="List every message, even if many have the same cause.")]


def check(study: StudyFolder, timeout: Timeout = TIMEOUT_S, in_full: InFull = False) -> None:
    """List every problem in a study, before any long work."""
    from trigone.api import Study

    with progress_bars() as progress:
        checked = Study(study).check(timeout_s=timeout, progress=progress)
    note(*checked.notes, in_full=in_full)
    fail(*checked.problems, in_full=in_full)
    if checked.problems:
        is_shortened = not in_full and len(group_by_cause(checked.problems)) < len(checked.problems)
        advice = " Add --all to list each of them." if is_shortened else ""
        say(f"{len(checked.problems):,} problem(s).{advice}")
        raise typer.Exit(2)
    say(f"No problems: {checked.patients:,} patient(s) and {checked.images:,} image(s). Next: trigone run {study}")
