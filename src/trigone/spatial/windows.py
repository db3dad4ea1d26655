"""Observation windows: the area that a set of cells occupies, and which points lie in an area."""

import cv2
import numba
import numpy as np
import shapely
from contourpy import FillType, contour_generator

from trigone.core.arrays import Floats, Mask

CELL_RADIUS_UM = 5.0
_FINEST_STEP_UM, _MOST_STEPS = 2.0, 2500
_TOLERANCE_UM = 1e-6


def estimate_window(xy_um: Floats, gap_um: float = 200.0) -> shapely.Geometry:
    """The area that cells at these positions occupy, with every gap narrower than `gap_um` closed.

    It is the area that a disc of that diameter cannot reach without touching a cell's centre, widened by
    `CELL_RADIUS_UM`.
    """
    if not len(xy_um):
        return shapely.Polygon()
    radius = gap_um / 2
    step = max(_FINEST_STEP_UM, (float(np.ptp(xy_um, axis=0).max()) + gap_um) / _MOST_STEPS)
    corner = xy_um.min(axis=0) - radius - 3 * step
    columns, rows = np.rint((xy_um - corner) / step).astype(np.intp).T
    empty = np.ones((rows.max() + int(radius / step) + 4, columns.max() + int(radius / step) + 4), np.uint8)
    empty[rows, columns] = 0
    covered = (_distance(empty) <= radius / step).astype(np.uint8)
    depth_um = (_distance(covered) - 0.25) * step  # the nearest uncovered node lies a little past the true edge
    rings = contour_generator(z=depth_um, fill_type=FillType.OuterOffset).filled(radius - CELL_RADIUS_UM, np.inf)
    parts = [np.split(points * step + corner, offsets[1:-1]) for points, offsets in zip(*rings, strict=True)]
    pieces = shapely.MultiPolygon([(shell, holes) for shell, *holes in parts])
    return areas_of(shapely.make_valid(shapely.simplify(pieces, step / 2)))


def _distance(grid: np.ndarray) -> Floats:
    return np.asarray(cv2.distanceTransform(grid, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), np.float32)


def pieces_of(area: shapely.Geometry) -> list[shapely.Polygon]:
    """The separate polygons of any geometry."""
    return [part for part in shapely.get_parts(shapely.get_parts(area)) if part.area > 0]


def areas_of(geometry: shapely.Geometry) -> shapely.MultiPolygon:
    """The polygons of a geometry, without the lines and points that an intersection or a difference may leave."""
    return shapely.MultiPolygon(pieces_of(geometry))


def edges_of(area: shapely.Geometry, longest_um: float = np.inf) -> Floats:
    """The area's edges as rows of x0, y0, x1, y1, with the area on their left.

    The area is first widened very slightly, so that a point on its border counts as inside.
    """
    with np.errstate(all="ignore"):  # GEOS divides by zero at a straight corner, which is harmless
        widened = shapely.orient_polygons(area.buffer(_TOLERANCE_UM, join_style="mitre"))
    rings = shapely.get_rings(shapely.get_parts(shapely.segmentize(widened, min(longest_um, 1e12))))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    return np.hstack([points[:-1], points[1:]])[ring[:-1] == ring[1:]]


def inside(area: shapely.Geometry, xy_um: Floats) -> Mask:
    """Whether each point lies in `area` or on its border."""
    if area.is_empty:
        return np.zeros(len(xy_um), bool)
    edges = edges_of(area)
    _, top, _, bottom = area.bounds
    bands = np.linspace(top - 1, bottom + 1, min(len(edges), 4096) + 1)
    first, last = (np.searchsorted(bands, y) - 1 for y in np.sort(edges[:, 1::2], axis=1).T)
    edge = np.repeat(np.arange(len(edges)), last - first + 1)
    band = first[edge] + np.arange(len(edge)) - np.searchsorted(edge, edge)
    order = np.argsort(band)
    found = np.zeros(len(xy_um), bool)
    starts = np.searchsorted(band[order], np.arange(len(bands)))
    _count_crossings(
        edges[edge[order]], starts, bands[0], bands[1] - bands[0], np.array(xy_um, float, order="C"), found
    )
    return found


@numba.njit(cache=True, nogil=True)
def _count_crossings(
    edges: np.ndarray, starts: np.ndarray, top: float, height: float, xy: np.ndarray, odd: np.ndarray
) -> None:
    """Flip a point's `odd` for each edge that a ray from it crosses. `starts` indexes the edges of each band."""
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        band = (y - top) / height
        if 0 <= band < len(starts) - 1:
            for at in range(starts[int(band)], starts[int(band) + 1]):
                x0, y0, x1, y1 = edges[at, 0], edges[at, 1], edges[at, 2], edges[at, 3]
                if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
                    odd[point] = not odd[point]
