"""Outlining the structure that a point or a box marks on a slide, with SAM."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import shapely

from trigone.core.arrays import Mask
from trigone.io.slides.slide import Slide
from trigone.io.slides.square import read_square

if TYPE_CHECKING:
    from trigone.nn.sam import Sam

FIELD_UM = 1024.0
_LARGEST_AT_POINT = 1 / 8  # of a field; on H&E, SAM's best mask for a point is often all the tissue in view
_SPECK = 1e-4  # of a field's area; smaller islands and holes are noise

Field = tuple[float, float, float]  # the left, top and width in µm of the square that SAM sees


class Outliner:
    """Outlines structures on an open slide from points and boxes, with the Segment Anything Model (SAM).

    Coordinates are in µm from the slide's origin. An outline is empty where SAM finds nothing. SAM sees one square
    field at a time. Fields lie on a fixed grid and the last 16 are cached, so only the first prompt in a field is
    slow, and an outline does not depend on earlier prompts.

    Parameters
    ----------
    sam : trigone.nn.sam.Sam
        The loaded model.
    slide : Slide
        A slide from `trigone.io.open_slide`. It must stay open while the outliner is used.
    field_um : float, default 1024
        The width of a field, in µm. A large box gets a wider field.

    Attributes
    ----------
    extent : shapely.Polygon
        The slide's rectangle, in µm.

    Examples
    --------
    >>> from trigone import he, io, nn
    >>> with io.open_slide("slide.svs") as slide:
    ...     outliner = he.outlining.Outliner(nn.sam.Sam("hf:facebook/sam-vit-base"), slide)
    ...     vessel = outliner.at(400, 300)
    ...     nest = outliner.within(100, 100, 350, 300)
    """

    def __init__(self, sam: "Sam", slide: Slide, field_um: float = FIELD_UM) -> None:
        self._sam, self._slide, self._field_um = sam, slide, field_um
        self._size_um = np.multiply((slide.width_px, slide.height_px), slide.mpp)
        self.extent = shapely.box(0, 0, *self._size_um)
        self._embedding = lru_cache(16)(self._embed)

    def at(self, x_um: float, y_um: float) -> shapely.Geometry:
        """Outline the structure at a point.

        Parameters
        ----------
        x_um, y_um : float
            The point, in µm.

        Returns
        -------
        shapely.Geometry
            One polygon around the point, in µm, or an empty one. It comes from the most confident of SAM's masks in
            which that polygon covers at most an eighth of the field.
        """
        point = shapely.Point(x_um, y_um)
        largest = _LARGEST_AT_POINT * np.minimum(self._size_um, self._field_um).prod()
        pieces = (piece for area in self._areas(point, (x_um, y_um)) for piece in shapely.get_parts(area))
        return next((piece for piece in pieces if piece.area <= largest and piece.intersects(point)), shapely.Polygon())

    def within(self, left_um: float, top_um: float, right_um: float, bottom_um: float) -> shapely.Geometry:
        """Outline the structure inside a box.

        Parameters
        ----------
        left_um, top_um, right_um, bottom_um : float
            The edges of the box, in µm.

        Returns
        -------
        shapely.Geometry
            The outline in µm, clipped to the box. It may have several pieces, or be empty.
        """
        box = shapely.box(left_um, top_um, right_um, bottom_um)
        return _polygons(shapely.union_all(self._areas(box, box.bounds)).intersection(box))

    def field(self, prompt: shapely.Geometry) -> Field:
        """The field for a point or box. If prompts are sorted by field, each field is embedded only once."""
        low, high = np.reshape(prompt.bounds, (2, 2))
        side = self._field_um
        while side < 2 * (high - low).max():
            side *= 2
        corner = (np.round((low + high) / side) - 1) * side / 2  # the prompt's centre is in the middle half
        left, top = np.clip(corner, 0, np.maximum(self._size_um - side, 0))
        return float(left), float(top), side

    def _embed(self, field: Field) -> Any:
        return self._sam.embed(read_square(self._slide, *field, self._sam.input_px))

    def _areas(self, prompt: shapely.Geometry, numbers_um: Sequence[float]) -> list[shapely.Geometry]:
        if not prompt.intersects(self.extent):
            return []
        field = self.field(prompt)
        *corner, side = field
        pixel_um = side / self._sam.input_px
        prompt_px = (np.reshape(numbers_um, (-1, 2)) - corner).ravel() / pixel_um
        areas = (_traced(logits > 0) for logits in self._sam.masks(self._embedding(field), prompt_px.tolist()))
        return [_polygons(shapely.transform(area, lambda xy: xy * pixel_um + corner) & self.extent) for area in areas]


def _traced(mask: Mask) -> shapely.Geometry:
    """A mask's area in pixels, without specks, and with few enough vertices to adjust by hand."""
    contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = (each[:, 0] + 0.5 for each in contours if cv2.contourArea(each) > _SPECK * mask.size)
    area = shapely.Polygon()
    for ring in rings:  # a ring inside another is a hole, and one inside that an island
        area ^= shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)
    return area.simplify(1)


def _polygons(geometry: shapely.Geometry) -> shapely.Geometry:
    """The polygons of `geometry`. Clipping also leaves lines and points, which QuPath cannot mix with areas."""
    parts = [part for part in shapely.get_parts(geometry) if part.area > 0]
    return shapely.union_all(parts) if parts else shapely.Polygon()
