"""Cells as polygons, for the viewer and the exports."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import ndimage

from trigone.core.arrays import Floats, Integers
from trigone.core.cell_table import CellTable

Outlines = Callable[[Integers], list[Floats]]
"""A function that takes row numbers of a cell table and returns each cell's vertices in µm."""

_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)
_USUAL_CELL_UM2 = 50.0


def circles_of(table: CellTable) -> tuple[Floats, Floats]:
    """Each cell's centre and area. A cell without an area is drawn at a typical size."""
    cells = table.cells.reindex(columns=["x_um", "y_um", "area_um2"]).astype(float).to_numpy()
    return cells[:, :2], np.where(cells[:, 2] > 0, cells[:, 2], _USUAL_CELL_UM2)


def circles(xy_um: Floats, area_um2: Floats) -> Floats:
    return xy_um[:, None] + np.sqrt(area_um2 / np.pi)[:, None, None] * _CIRCLE


def mask_outlines(mask: Integers, labels: Integers, mpp: float) -> Outlines:
    """Outlines along the pixel edges of each of `labels` (ascending). A cell in pieces is drawn by its largest."""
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
