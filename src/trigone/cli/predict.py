from pathlib import Path
from typing import Annotated

import typer

from trigone.cli.options import Device, Scheduler, Timeout
from trigone.cli.output import fail, progress_bars, say, shortened_notes
from trigone.core.progress import TIMEOUT_S


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A frozen model, such as results/models/NAME.")],
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A folder with images.csv, study.toml or both.")],
    device: Device = "auto",
    scheduler: Scheduler = None,
    timeout: Timeout = TIMEOUT_S,
) -> None:
    """Apply a frozen model to new patients, and validate it if they have outcomes."""
    from trigone.api import Study

    with progress_bars() as progress:
        predicted = Study(study).predict(
            model, device=device, scheduler=scheduler, timeout_s=timeout, progress=progress
        )
    shortened_notes(predicted.notes)
    fail(*(f"{image} is excluded: {reason}" for image, reason in predicted.failed.items()))
    for line in predicted.findings:
        say(line)
    say(f"Predictions and reports: {predicted.folder}")
    raise typer.Exit(1 if predicted.failed else 0)
