from typing import Annotated

import typer

from trigone.cli.options import StudyFolder
from trigone.cli.output import say, show_table


def status(
    study: StudyFolder, every: Annotated[bool, typer.Option("--all", help="List finished images too.")] = False
) -> None:
    """Show what is done, stale or failed, and why."""
    from trigone.api import Study

    table = Study(study).status()
    images = table[(table["patient"] != "") | (table["state"] == "excluded")]
    if len(images):
        counts = ", ".join(f"{count:,} {state}" for state, count in images["state"].value_counts().items())
        say(f"{len(images):,} image(s): {counts}.")
    shown = table if every else table[(table["state"] != "done") | (table.index >= len(images))]
    show_table(list(table.columns), shown.itertuples(index=False))
