import shlex
from pathlib import Path
from typing import Annotated

import typer

from trigone.cli import options
from trigone.cli.output import fail, progress_bars, say, show_table
from trigone.nn.folder import DEFAULT_SAM

_SOURCES = (
    "Slides, or a folder of them, with any QuPath annotations beside each as NAME.geojson; or a table with columns "
    "path, annotations and patient."
)


def annotate(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help=_SOURCES)],
    out: Annotated[Path, typer.Option(help="A new folder for the annotations.")],
    model: Annotated[
        str | None, typer.Option(help=f"List this tissue model's hardest tiles instead. {options.MODEL_HELP}")
    ] = None,
    count: Annotated[
        int, typer.Option(min=1, help="List up to this many misclassified tiles per slide, and as many uncertain ones.")
    ] = 50,
    sam: Annotated[str, typer.Option(help="The SAM model: a folder or hf:owner/name.")] = DEFAULT_SAM,
    field_um: Annotated[
        float, typer.Option(min=32, max=32768, help="The width in µm of the area that SAM sees around a point.")
    ] = 1024,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class whose boxes stay as drawn. Repeatable.")
    ] = None,
    mpp: options.Mpp = None,
    roles: options.Roles = None,
    device: options.Device = "auto",
) -> None:
    """Turn points and boxes into outlines, or list tiles to label next."""
    from trigone.he.annotate.run import TABLE, find_slides

    slides = find_slides(sources, mpp=mpp)
    classes = options.parse_roles(roles)
    table = shlex.quote(str(out / TABLE))
    with progress_bars() as progress:
        if model:
            from trigone.he.annotate.list_hard_tiles import list_hard_tiles
            from trigone.he.model import find_model

            found = find_model(model)
            done = list_hard_tiles(slides, out, found, count=count, roles=classes, device=device, progress=progress)
            then = f"trigone train tissue SOURCE... {table} --tile-um {found.tile_um:g} --out MODEL"
            advice = f"Classify the unsure tiles in QuPath. Then: {then}"
        else:
            from trigone.he.annotate.prompts import outline_prompts
            from trigone.nn.sam import Sam

            done = outline_prompts(slides, out, Sam(sam, device), field_um=field_um, keep=keep or (), progress=progress)
            advice = f"Check the outlines in QuPath. Then: trigone train tissue {table} --out MODEL"
    fail(*done.failed)
    show_table(list(done.counts), done.counts.itertuples(index=False))
    say(f"Annotations: {out}\n{advice}")
    raise typer.Exit(1 if done.failed else 0)
