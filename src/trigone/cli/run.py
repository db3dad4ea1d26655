import typer

from trigone.cli.options import Device, Scheduler, StudyFolder, Timeout
from trigone.cli.output import fail, progress_bars, say, shortened_notes
from trigone.core.progress import TIMEOUT_S


def run(study: StudyFolder, device: Device = "auto", scheduler: Scheduler = None, timeout: Timeout = TIMEOUT_S) -> None:
    """Run every step that is out of date, and write the report."""
    from trigone.api import Study

    with progress_bars() as progress:
        ran = Study(study).run(device=device, scheduler=scheduler, timeout_s=timeout, progress=progress)
    shortened_notes(ran.notes)
    fail(*(f"{image} is excluded: {reason}" for image, reason in ran.failed.items()))
    for line in ran.findings:
        say(line)
    say(f"{ran.steps:,} step(s) ran." if ran.steps else "Nothing was out of date.")
    say(f"Report: {ran.report}")
    raise typer.Exit(1 if ran.failed else 0)
