"""How an image's cells look: their outlines, and the colours that the report gives their types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import cycle

import cv2
import numpy as np
from PIL import ImageColor
from scipy import ndimage

from trigone.core.arrays import Floats, Integers
from trigone.core.cell_table import CellTable
from trigone.core.errors import InputError
from trigone.io.h5ad import read_cells
from trigone.io.imc.annotation import read_annotation
from trigone.io.imc.stack import read_mask
from trigone.mif.markers import LINEAGE, role_of
from trigone.mif.panel import Marker, Panel
from trigone.report.cell_picture import PLACE_COLOURS, type_colours
from trigone.report.mif_overview import NEGATIVE, Colour, marker_colours
from trigone.workflows.image_results import ImageResults
from trigone.workflows.imc_job import MASK
from trigone.workflows.mif_job import NUCLEI, called_markers

Outlines = Callable[[Integers], list[Floats]]
"""From rows of a cell table to each cell's corners in µm."""

_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)
_USUAL_CELL_UM2 = 50.0
QUPATH_BATCH, _MOST_UNZIPPED = 20_000, 100_000  # cells


def cell_outlines(results: ImageResults, table: CellTable) -> Outlines:
    """The nuclei of mIF, the masks of IMC, or for a table circles of the cells' areas.

    Midway through a run, the masks or nuclei may be newer than the table. Its cells are then circles too.
    """
    xy_um, area_um2 = circles_of(table)
    if results.kind == "acquisition":
        mask, mpp = read_mask(results.folder / MASK), table.about["mpp"]
        labels, pixels = np.unique(mask[mask > 0], return_counts=True)
        if np.array_equal(labels, table.cells.index) and np.allclose(pixels * mpp**2, area_um2):
            return mask_outlines(mask, labels, mpp)
    if results.kind == "multiplex":
        from trigone.mif.nuclei import outlines_um

        nuclei = read_cells(results.folder / NUCLEI).cells
        if np.array_equal(nuclei[["x_um", "y_um"]], xy_um):
            return lambda rows: list(outlines_um(nuclei.iloc[rows]))
    return lambda rows: list(circles(xy_um[rows], area_um2[rows]))


def circles_of(table: CellTable) -> tuple[Floats, Floats]:
    """Each cell's centre and area. Where a table gives no area, a usual one stands in for drawing."""
    cells = table.cells.reindex(columns=["x_um", "y_um", "area_um2"]).astype(float).to_numpy()
    return cells[:, :2], np.where(cells[:, 2] > 0, cells[:, 2], _USUAL_CELL_UM2)


def circles(xy_um: Floats, area_um2: Floats) -> Floats:
    return xy_um[:, None] + np.sqrt(area_um2 / np.pi)[:, None, None] * _CIRCLE


def mask_outlines(mask: Integers, labels: Integers, mpp: float) -> Outlines:
    """Along the outer edges of the pixels of each of `labels`, which rise. A cell in pieces gives its largest."""
    places = np.where(np.isin(mask, labels), np.searchsorted(labels, mask) + 1, 0).astype(np.int32)
    boxes = ndimage.find_objects(places, len(labels))

    def outline(row: int) -> Floats:
        down, across = boxes[row]
        # At twice the size, the centres that OpenCV traces round to the corners of the true pixels.
        doubled = (places[down, across] == row + 1).repeat(2, 0).repeat(2, 1).astype(np.uint8)
        rings = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        corners = (max(rings, key=cv2.contourArea)[:, 0] + 1) // 2
        return (corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)] + (across.start, down.start)) * mpp

    return lambda rows: [outline(row) for row in rows]


def marker_display_colours(table: CellTable) -> dict[str, Colour]:
    return marker_colours(Panel(tuple(Marker("", name, role_of(name) or LINEAGE) for name in called_markers(table))))


def plain_colours(names: Sequence[str]) -> dict[str, Colour]:
    return dict(zip(names, cycle(map(_rgb, PLACE_COLOURS))))


def called_colours(types: Iterable[str], inks: Mapping[str, Colour]) -> dict[str, Colour]:
    """For those of `types` that are negative or name a marker, as "CD3: CD8" does: the first such of `inks`."""
    inks = {**inks, "negative": NEGATIVE}
    return {name: own[0] for name in types if (own := [inks[each] for each in inks if each in name.split(": ")])}


def qupath_file(cells: int) -> str:
    return f"cells.geojson{'.zip' * (cells > _MOST_UNZIPPED)}"


def cell_colours(results: ImageResults, table: CellTable) -> dict[str, Colour]:
    """By type."""
    types = [str(name) for name in table.cells["type"].astype("category").cat.categories]
    if results.modality == "mif":
        return plain_colours(types) | called_colours(types, marker_display_colours(table))
    compartments = dict.fromkeys(types, "undefined")
    with suppress(InputError):  # only the types that this image lacks are looked up there
        compartments |= read_annotation(results.cluster_names).annotation.with_within_tumour().compartments
    compartments |= dict(table.cells[["type", "compartment"]].drop_duplicates().to_numpy())
    return {name: _rgb(code) for name, code in type_colours(compartments, types).items()}


def _rgb(code: str) -> Colour:
    red, green, blue, *_ = ImageColor.getrgb(code)
    return red, green, blue
