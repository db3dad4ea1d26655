from pathlib import Path
from typing import Annotated

import typer

from trigone.cli.output import say
from trigone.core.grouping import group_by_cause


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder with the table and images.")]) -> None:
    """Draft study.toml and images.csv from a folder's files."""
    from trigone.api import Study

    for line in group_by_cause(Study(folder).init()):
        say(line)
    say(f"Read them over, then: trigone check {folder}")
