from pathlib import Path
from typing import Annotated

import typer

from trigone.cli.options import Device, Seed
from trigone.cli.output import progress_bars, say
from trigone.cli.run import run


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    patients: Annotated[int, typer.Option(min=6, max=5000, help="The number of patients to simulate.")] = 120,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Write a simulated study and run it. Needs no network."""
    from trigone.simulate.demo import PLANTED, write_demo

    say(f"This study is simulated. {PLANTED}")
    with progress_bars() as progress:
        write_demo(folder, patients=patients, seed=seed, device=device, progress=progress)
    run(folder, device)
