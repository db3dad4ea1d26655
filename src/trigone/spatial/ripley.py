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
_EDGES_PER_RADIUS = 4
_EXACT_SHIFTS = 16


def cross_l(
    centres_um: ArrayLike,
    others_um: ArrayLike,
    radii_um: ArrayLike,
    window: shapely.Geometry | None = None,
    correction: Correction = "isotropic",
) -> Floats:
    """Compute Ripley's cross-type L function of one set of points around another.

    L = √(K/π), where K is spatstat's `Kcross`. Without interaction L equals the radius. A larger L means attraction,
    and a smaller L means avoidance. A pair counts if it is closer than the radius, and a point that is in both sets
    never pairs with itself.

    Parameters
    ----------
    centres_um : array-like of shape (n_centres, 2)
        The x and y of the points around which the others are counted, in µm.
    others_um : array-like of shape (n_others, 2)
        The x and y of the points that are counted, in µm.
    radii_um : array-like of shape (n_radii,)
        The radii, in µm.
    window : shapely.Polygon or shapely.MultiPolygon, optional
        The observed area, in µm. Points outside it are excluded. The default is the bounding box of all points.
    correction : {"none", "border", "translation", "isotropic"}, default="isotropic"
        The edge correction. As in spatstat, a pair's weight is capped at 100.

    Returns
    -------
    ndarray of shape (n_radii,)
        L at each radius, in µm. It is NaN if either set has no point in the window. With "border", it is also NaN where
        every centre is nearer to the edge than the radius. With "translation" and "isotropic", it is also NaN for radii
        of half the window's diameter or more.

    Examples
    --------
    >>> import numpy as np, shapely
    >>> from trigone import spatial
    >>> centres_um, others_um = np.random.default_rng(0).uniform(0, 1000, (2, 2000, 2))
    >>> spatial.cross_l(centres_um, others_um, [20, 50], window=shapely.box(0, 0, 1000, 1000)).round().tolist()
    [20.0, 50.0]
    """
    centres, others = _points(centres_um, "centres_um"), _points(others_um, "others_um")
    if window is None:
        both = np.vstack([centres, others])
        window = shapely.box(*both.min(axis=0), *both.max(axis=0)) if len(both) else shapely.box(0, 0, 1, 1)
    return np.sqrt(CrossK(window, radii_um, correction)(centres, others) / np.pi)


class CrossK:
    """Cross-type K in µm² for any two sets of points in one window. The window's geometry is computed only once."""

    def __init__(self, window: shapely.Geometry, radii_um: ArrayLike, correction: Correction = "isotropic") -> None:
        self.window, self.correction = window, correction
        self.radii = np.array(radii_um, float, ndmin=1)
        if correction not in get_args(Correction):
            raise InputError(f'The correction is "{correction}". Choose {quoted(get_args(Correction), last="or")}.')
        if self.radii.ndim > 1 or not (np.isfinite(self.radii) & (self.radii >= 0)).all():
            raise InputError("The radii must be a list of distances in µm, none of them negative.")
        if not (isinstance(window, shapely.Polygon | shapely.MultiPolygon) and window.is_valid and window.area > 0):
            raise InputError("The window must be a valid shapely polygon with an area; shapely.make_valid repairs one.")
        self._reach = max(self.radii.max(initial=0), 1e-3)

    def __call__(self, centres_um: Floats, others_um: Floats) -> Floats:
        centres, others = (points.compress(inside(self.window, points), axis=0) for points in (centres_um, others_um))
        if not (len(centres) and len(others)):
            return np.full(len(self.radii), np.nan)
        around = pair_sums.sort_into_grid(others, self._reach)
        # Consecutive centres are then close together, which makes better use of the processor's cache.
        centres = np.column_stack(pair_sums.sort_into_grid(centres, self._reach)[:2])
        used = np.full(len(self.radii), float(len(centres)))
        if self.correction == "translation":
            sums = pair_sums.translation_sums(centres, around, self.radii, self._reach, self._overlaps)
        else:
            border, isotropic = self.correction == "border", self.correction == "isotropic"
            sums, used = pair_sums.pair_counts(centres, around, self.radii, *self._edges, border, isotropic)
        if self.correction in ("translation", "isotropic"):
            used[self.radii >= self._diameter / 2] = 0
        return self.window.area / len(others) * sums / np.where(used > 0, used, np.nan)

    @cached_property
    def _edges(self) -> tuple[Floats, pair_sums.Grid, float]:
        """The window's edges, a grid of their midpoints, and the radius within which to search that grid."""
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
        """The table of overlaps for `pair_sums.translation_sums`.

        It is interpolated from exact overlaps, which are spaced most densely near a shift of zero, where it bends most.
        """
        steps = np.linspace(-1, 1, 2 * _EXACT_SHIFTS + 1)
        shifts = self._reach * steps * abs(steps)

        def kept(shift: tuple[float, float]) -> float:
            return self.window.intersection(shapely.transform(self.window, lambda xy: xy + shift)).area

        half = np.array([[kept((x, y)) for x in shifts] for y in shifts[_EXACT_SHIFTS:]]) / self.window.area
        exact = np.vstack([half[:0:-1, ::-1], half])  # a shift and its opposite give the same overlap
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
