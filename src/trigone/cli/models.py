from pathlib import Path
from typing import Annotated

import typer

from trigone.cli.options import MODEL_HELP, Roles, TileUm, parse_roles
from trigone.cli.output import say, show_table

app = typer.Typer(no_args_is_help=True, help="Published tissue models, and copies for offline use.")


@app.command("list")
def list_models() -> None:
    """List the published models that can be named."""
    from trigone.he.model import PUBLISHED

    rows = ((name, each["trigone"]["trained_on"], each["licence"], each["source"]) for name, each in PUBLISHED.items())
    show_table(["name", "trained on", "licence", "source"], rows)


@app.command()
def fetch(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    out: Annotated[Path, typer.Option(help="A new model folder.")],
    tile_um: TileUm = None,
    roles: Roles = None,
) -> None:
    """Download a model into a folder that works without a network."""
    from trigone.he.model import find_model
    from trigone.workflows.fetch_model import copy_model

    copy_model(find_model(model, tile_um=tile_um, roles=parse_roles(roles)), out)
    say(f"Model: {out}")
