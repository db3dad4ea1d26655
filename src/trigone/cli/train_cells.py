from pathlib import Path
from typing import Annotated, Literal

import typer

from trigone.cli import options
from trigone.cli.output import progress_bars, say


def cells(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...",
            help="Images, or folders of them, with NAME.geojson or NAME_mask.tif beside each; or a folder that holds "
            "images/ and labels/.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new model folder.")],
    target: Annotated[Literal["nuclei", "epithelium"], typer.Option(help="What the outlines mark.")] = "nuclei",
    channels: Annotated[
        list[str] | None,
        typer.Option("--channel", help="The nuclear stain, or a marker that shows epithelium. Repeatable."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="The nuclei model to start from, in place of Trigone's.")] = None,
    trained_on: Annotated[
        str | None, typer.Option(help="A description of the training data, which every output repeats.")
    ] = None,
    mpp: options.Mpp = None,
    roles: options.Roles = None,
    steps: Annotated[int, typer.Option(min=1, max=10**6, help="Training steps, each of 8 crops.")] = 1000,
    hold_out: Annotated[
        float, typer.Option(min=0, max=0.9, help="The proportion of images held out for scoring.")
    ] = 0.2,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Fine-tune the nuclei model on your outlines, or train a model of epithelium."""
    if model and target == "epithelium":
        raise typer.BadParameter("an epithelium model is always trained from scratch.", param_hint="--model")
    from trigone.cells.model import find_cell_model
    from trigone.cells.train.run_nuclei import Schedule, train_nuclei
    from trigone.cells.train.sources import CellSources

    given = CellSources(sources, list(dict.fromkeys(channels or ())), mpp, options.parse_roles(roles))
    schedule = Schedule(steps, hold_out, seed, device)
    with progress_bars() as progress:
        if target == "nuclei":
            start = find_cell_model(model)
            scores = train_nuclei(given, out, schedule, start=start, trained_on=trained_on, progress=progress)
        else:
            from trigone.cells.train.run_epithelium import train_epithelium

            scores = train_epithelium(given, out, schedule, trained_on=trained_on, progress=progress)
    say(scores)
    say(f"Model: {out}")
