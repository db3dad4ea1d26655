"""Ripley's cross-type K and L, as spatstat defines them."""

from functools import cached_property
from typing import Literal, get_args

import numpy as np
import shapely
from numpy.typing import ArrayLike

from trigone.core.arrays import Floats
from trigone.core.errors import InputError
from trigone.core.text import quoted
from trigone.spatial import pair_sums
from trigone.spatial.windows import edges_of, inside

Correction = Literal["none", "border", "translation", "isotropic"]
_EDGES_PER_RADIUS, _EXACT_SHIFTS = 4, 16


def cross_l(
    centres_um: ArrayLike,
    others_um: ArrayLike,
    radii_um: ArrayLike,
    window: shapely.Geometry | None = None,
    correction: Correction = "isotropic",
) -> Floats:
    """L = √(K/π) of `others_um` around `centres_um`, both (x, y) rows, at each radius. Without interaction, L is r.

    K is spatstat's `Kcross`: pairs count where they are closer than r, and points outside `window` (by default the
    rectangle around all points) are left out. A point in both sets never pairs with itself. L is NaN where a set is
    empty, where no centre is r from the edge (border), and from half the window's diameter on (translation, isotropic).
    """
    centres, others = _points(centres_um, "centres_um"), _points(others_um, "others_um")
    if window is None:
        both = np.vstack([centres, others])
        window = shapely.box(*both.min(axis=0), *both.max(axis=0)) if len(both) else shapely.box(0, 0, 1, 1)
    return np.sqrt(CrossK(window, radii_um, correction)(centres, others) / np.pi)


class CrossK:
    """K in µm² for any two sets of points in one window, whose geometry is worked out once."""

    def __init__(self, window: shapely.Geometry, radii_um: ArrayLike, correction: Correction = "isotropic") -> None:
        self.window, self.radii, self.correction = window, np.array(radii_um, float, ndmin=1), correction
        if correction not in get_args(Correction):
            raise InputError(f'The correction is "{correction}". Choose {quoted(get_args(Correction), last="or")}.')
        if self.radii.ndim > 1 or not (np.isfinite(self.radii) & (self.radii >= 0)).all():
            raise InputError("The radii must be a list of distances in µm, none of them negative.")
        if not (isinstance(window, shapely.Polygon | shapely.MultiPolygon) and window.is_valid and window.area > 0):
            raise InputError("The window must be a valid shapely polygon with an area; shapely.make_valid mends one.")
        self._reach = max(self.radii.max(initial=0), 1e-3)

    def __call__(self, centres_um: Floats, others_um: Floats) -> Floats:
        centres, others = (points.compress(inside(self.window, points), axis=0) for points in (centres_um, others_um))
        if not (len(centres) and len(others)):
            return np.full(len(self.radii), np.nan)
        around = pair_sums.sort_into_grid(others, self._reach)
        centres = np.column_stack(pair_sums.sort_into_grid(centres, self._reach)[:2])  # neighbours then share the cache
        used = np.full(len(self.radii), float(len(centres)))
        if self.correction == "translation":
            sums = pair_sums.translated(centres, around, self.radii, self._reach, self._overlaps)
        else:
            border, isotropic = self.correction == "border", self.correction == "isotropic"
            sums, used = pair_sums.counted(centres, around, self.radii, *self._edges, border, isotropic)
        if self.correction in ("translation", "isotropic"):
            used[self.radii >= self._diameter / 2] = 0
        return self.window.area / len(others) * sums / np.where(used > 0, used, np.nan)

    @cached_property
    def _edges(self) -> tuple[Floats, pair_sums.Grid, float]:
        """The window's edges, a grid of their middles, and the distance within which a middle may matter."""
        longest = max(self._reach / _EDGES_PER_RADIUS, self.window.length / 1e5)
        edges = edges_of(self.window, longest)
        middles = pair_sums.sort_into_grid((edges[:, :2] + edges[:, 2:]) / 2, self._reach * 4)
        return edges[middles.order], middles, self._reach + longest / 2

    @cached_property
    def _diameter(self) -> float:
        corners = shapely.get_coordinates(self.window.convex_hull)
        return max(np.hypot(*(corners - corner).T).max() for corner in corners)

    @cached_property
    def _overlaps(self) -> Floats:
        """`pair_sums.translated`'s table, from exact overlaps that crowd near no shift, where it bends most."""
        steps = np.linspace(-1, 1, 2 * _EXACT_SHIFTS + 1)
        shifts = self._reach * steps * abs(steps)

        def kept(shift: tuple[float, float]) -> float:
            return self.window.intersection(shapely.transform(self.window, lambda xy: xy + shift)).area

        half = np.array([[kept((x, y)) for x in shifts] for y in shifts[_EXACT_SHIFTS:]]) / self.window.area
        exact = np.vstack([half[:0:-1, ::-1], half])  # a shift and its opposite leave the same
        even = self._reach * (np.arange(pair_sums.SHIFTS + 2) * 2 / pair_sums.SHIFTS - 1)
        weights = np.array([np.interp(even, shifts, node) for node in np.eye(len(shifts))])
        return weights.T @ exact @ weights


def _points(values: ArrayLike, name: str) -> Floats:
    points = np.asarray(values, float)
    if not points.size:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise InputError(f"{name} must have a row of x and y for each point, with none missing.")
    return points
