import textwrap

import typer

from trigone.cli.options import Device, StudyFolder, Timeout
from trigone.cli.output import fail, note, progress_bars, say
from trigone.core.progress import TIMEOUT_S


def run(study: StudyFolder, device: Device = "auto", timeout: Timeout = TIMEOUT_S) -> None:
    """Do whatever is out of date, through to the report."""
    from trigone.study.study import Study

    with progress_bars() as progress:
        ran = Study(study).run(device=device, timeout_s=timeout, progress=progress)
    brief = [textwrap.shorten(line, 200, placeholder=" …") for line in ran.notes[:10]]
    for line in brief:
        note(line)
    if brief != list(ran.notes):
        note("`trigone check` gives every note in full.")
    for image, reason in ran.failed.items():
        fail(f"{image} is excluded: {reason}")
    for line in ran.findings:
        say(line)
    say(f"{ran.steps:,} step(s) ran." if ran.steps else "Nothing was out of date.")
    say(f"Report: {ran.report}")
    raise typer.Exit(1 if ran.failed else 0)
