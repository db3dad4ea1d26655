"""The areas of an image that a user has marked as artefacts, which are not measured."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from trigone.core.arrays import Mask
from trigone.core.cell_table import CellTable
from trigone.core.tissue_map import PixelFrame
from trigone.io.geojson import Shape, read_shapes, write_shapes
from trigone.modality.edits import ARTEFACTS, editing, outlines_path

MICROMETRES = PixelFrame(1.0, (0, 0))  # for the outlines of a map or a table that states no pixel size
ARTEFACT, ARTEFACT_COLOUR = "Ignore*", (180, 180, 180)  # QuPath's own class for such areas
FLAG = "Marked artefacts were left out"


def read_artefacts(path: Path | None, frame: PixelFrame | None) -> shapely.Geometry:
    """Every area in the file, whatever its class, as one. It is empty without a file."""
    return shapely.union_all([shape.area for shape in read_shapes(path, frame or MICROMETRES)] if path else [])


def marked_pixels(path: Path, shape: tuple[int, ...], mpp: float) -> Mask:
    """The pixels of an image whose centres lie in its artefacts."""
    area = read_artefacts(path, PixelFrame(mpp, (0, 0)))
    shapely.prepare(area)
    y, x = ((np.arange(side) + 0.5) * mpp for side in shape)
    return shapely.intersects_xy(area, x[None, :], y[:, None])


def without_marked_cells(path: Path, table: CellTable) -> CellTable:
    """A table without the cells whose centres lie in its artefacts."""
    mpp = table.about.get("mpp")
    area = read_artefacts(path, PixelFrame(mpp, (0, 0)) if mpp else None)
    shapely.prepare(area)
    kept = ~shapely.intersects_xy(area, table.xy_um)
    return CellTable(table.cells[kept], table.intensities[kept], table.about)


def save_artefacts(study: Path, image: str, shapes: Sequence[Shape], frame: PixelFrame, seen: str) -> None:
    with editing(outlines_path(study, ARTEFACTS, image), seen) as draft:
        if shapes:
            marked = [replace(shape, label=ARTEFACT) for shape in shapes]
            write_shapes(marked, draft, frame, {ARTEFACT: ARTEFACT_COLOUR})
