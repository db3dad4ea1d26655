"""What routes are handed: the study, and the image, picture or cells that a request names."""

from typing import Annotated

from fastapi import Depends, Request

from trigone.core.errors import InputError
from trigone.viewer.cells import Cells
from trigone.viewer.labelling import Outlining
from trigone.viewer.library import Library
from trigone.viewer.slide_picture import SlidePicture


async def _library(request: Request) -> Library:
    return request.app.state.library


async def _outlining(request: Request) -> Outlining:
    return request.app.state.outlining


TheLibrary = Annotated[Library, Depends(_library)]
TheOutlining = Annotated[Outlining, Depends(_outlining)]


def _cells(library: TheLibrary, image: str, version: str) -> Cells:
    if not (cells := library.cells(library.results(image))) or cells.version != version:
        raise InputError("A run has changed this image's cells. Reload the page to see them.")
    return cells


def _slide(library: TheLibrary, image: str) -> SlidePicture:
    if not isinstance(picture := library.picture(library.results(image))[0], SlidePicture):
        raise InputError(f"{image} is not an H&E slide that can be opened.")
    return picture


TheCells = Annotated[Cells, Depends(_cells)]
TheSlide = Annotated[SlidePicture, Depends(_slide)]
