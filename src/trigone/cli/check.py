import typer

from trigone.cli.options import StudyFolder, Timeout
from trigone.cli.output import fail, note, progress_bars, say
from trigone.core.progress import TIMEOUT_S


def check(study: StudyFolder, timeout: Timeout = TIMEOUT_S) -> None:
    """List every problem in a study, before any long work."""
    from trigone.api import Study

    with progress_bars() as progress:
        checked = Study(study).check(timeout_s=timeout, progress=progress)
    for line in checked.notes:
        note(line)
    for line in checked.problems:
        fail(line)
    if checked.problems:
        say(f"{len(checked.problems)} problem(s).")
        raise typer.Exit(2)
    say(f"No problems: {checked.patients:,} patient(s) and {checked.images:,} image(s). Next: trigone run {study}")
