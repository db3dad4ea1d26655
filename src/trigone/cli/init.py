from pathlib import Path
from typing import Annotated

import typer

from trigone.cli.output import say


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder with the table and images.")]) -> None:
    """Draft study.toml and images.csv from a folder's files."""
    from trigone.api import Study

    for line in Study(folder).init():
        say(line)
    say(f"Read them over, then: trigone check {folder}")
