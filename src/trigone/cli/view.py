from contextlib import suppress
from typing import Annotated

import typer

from trigone.cli.options import Device, StudyFolder
from trigone.cli.output import say


def view(
    study: StudyFolder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    sam: Annotated[
        str | None, typer.Option(help="The SAM model for outlines, as in `trigone annotate`. Loaded when first used.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Look at a study in the browser, and correct it."""
    from trigone.api import Study

    with Study(study).view(port=port, browser=False, sam=sam, device=device) as viewer, suppress(KeyboardInterrupt):
        say(viewer.address)
        say("Whoever has this address on this machine can see and edit the study. Ctrl+C stops the viewer.")
        if not no_browser:
            viewer.open_browser()
        viewer.wait()
