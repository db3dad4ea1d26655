"""Compiled loops that sum the pairs of points for Ripley's K.

Points are sorted into a grid, so each row of squares near a centre is contiguous in memory. The loops call few NumPy
functions, because each one would add seconds to compilation on first use.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

SHIFTS = 128  # steps across the table of a window's overlaps with itself
_RINGS = 64
_MAX_WEIGHT = 100.0  # spatstat's cap on a pair's weight
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class Grid(NamedTuple):
    """Points sorted by grid square, row by row. The points of square i are at `starts[i] : starts[i + 1]`."""

    x: np.ndarray
    y: np.ndarray
    order: np.ndarray  # each point's index before sorting
    starts: np.ndarray
    left: float
    top: float
    side: float
    columns: int
    rows: int


def sort_into_grid(xy: np.ndarray, reach: float) -> Grid:
    """Build a grid for finding the points within `reach`. It has at most about as many squares as points."""
    x, y = xy[:, 0], xy[:, 1]
    left, top = x.min(), y.min()
    width, height = x.max() - left, y.max() - top
    side = max(reach / 4, math.sqrt(width * height / len(xy)), max(width, height) / len(xy))
    columns, rows = int(width / side) + 1, int(height / side) + 1
    squares = ((y - top) / side).astype(np.int64) * columns + ((x - left) / side).astype(np.int64)
    order, starts = np.empty(len(xy), np.int64), np.empty(columns * rows + 1, np.int64)
    _sort_by_key(squares, order, starts)
    return Grid(x[order], y[order], order, starts, left, top, side, columns, rows)


@_compiled
def _sort_by_key(keys: np.ndarray, order: np.ndarray, starts: np.ndarray) -> None:
    """Counting sort: fill `order` so that the indices with key k are `order[starts[k] : starts[k + 1]]`."""
    for key in range(len(starts)):
        starts[key] = 0
    for i in range(len(keys)):
        starts[keys[i]] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for i in range(len(keys)):
        starts[keys[i]] -= 1
        order[starts[keys[i]]] = i


@_compiled
def _runs(grid: Grid, x: float, y: float, reach: float, runs: np.ndarray) -> int:
    """Fill `runs` with the start and stop of each row's points that may be within `reach`. Returns how many."""
    x, y = (x - grid.left) / grid.side, (y - grid.top) / grid.side
    reach = reach / grid.side + 1e-9
    count = 0
    for row in range(max(math.floor(y - reach), 0), min(math.floor(y + reach) + 1, grid.rows)):
        half = math.sqrt(max(reach**2 - max(row - y, y - row - 1, 0.0) ** 2, 0.0))
        first, stop = max(math.floor(x - half), 0), min(math.floor(x + half) + 1, grid.columns)
        if first < stop:
            runs[count, 0] = grid.starts[row * grid.columns + first]
            runs[count, 1] = grid.starts[row * grid.columns + stop]
            count += 1
    return count


@_compiled
def _squared_distances(grid: Grid, x: float, y: float, reach: float, runs: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The squared distances from (x, y) to the points within `reach` and to some beyond, written into `out`."""
    count = 0
    for run in range(_runs(grid, x, y, reach, runs)):
        xs, ys, to = grid.x[runs[run, 0] : runs[run, 1]], grid.y[runs[run, 0] : runs[run, 1]], out[count:]
        for j in range(len(xs)):
            to[j] = (xs[j] - x) ** 2 + (ys[j] - y) ** 2
        count += len(xs)
    return out[:count]


@_compiled
def _count_below(values: np.ndarray, limit: float) -> int:
    count = 0
    for j in range(len(values)):
        count += values[j] < limit
    return count


@_compiled
def _near_edges(
    edges: np.ndarray, middles: Grid, x: float, y: float, reach: float, runs: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """A row for each of the window's edges near (x, y).

    It holds the signed distance to the edge's line, the positions of its two ends along that line, and the distance to
    the edge itself.
    """
    count = 0
    for run in range(_runs(middles, x, y, reach, runs)):
        for edge in range(runs[run, 0], runs[run, 1]):
            ax, ay = edges[edge, 0] - x, edges[edge, 1] - y
            dx, dy = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
            length = math.sqrt(dx * dx + dy * dy)
            if length > 0:
                across, start = (ax * dy - ay * dx) / length, (ax * dx + ay * dy) / length
                out[count, 0], out[count, 1], out[count, 2] = across, start, start + length
                out[count, 3] = math.sqrt(across**2 + max(start, -start - length, 0.0) ** 2)
                count += 1
    return out[:count]


@_compiled
def _add_isotropic(squares: np.ndarray, near: np.ndarray, to_edge: float, radii: np.ndarray, sums: np.ndarray) -> None:
    """Add Ripley's isotropic edge correction to `sums`, which already count each pair with a weight of 1.

    A pair's weight is 1 over the proportion of its circle that lies in the window. Seen from the centre, the window's
    edges subtend a full turn, and their parts within the circle subtend the angle that lies outside the window. Pairs
    are sorted into rings by distance, so each edge is tested only against the circles that it may cross.
    """
    reach = _largest(radii)
    count = 0
    distances, rings = np.empty(len(squares)), np.empty(len(squares), np.int64)
    for j in range(len(squares)):
        if to_edge**2 < squares[j] < reach**2:
            distances[count] = math.sqrt(squares[j])
            rings[count] = min(int(distances[count] / reach * _RINGS), _RINGS - 1)
            count += 1
    order, starts = np.empty(count, np.int64), np.empty(_RINGS + 1, np.int64)
    _sort_by_key(rings[:count], order, starts)
    lost, enclosed = np.zeros(count), np.zeros(_RINGS + 1)
    for edge in range(len(near)):
        across, start, stop = abs(near[edge, 0]), near[edge, 1], near[edge, 2]
        if across > 0 and near[edge, 3] < reach:
            sign, first, last = near[edge, 0] / across, math.atan(start / across), math.atan(stop / across)
            beyond = min(int(math.sqrt(across**2 + max(start**2, stop**2)) / reach * _RINGS) + 1, _RINGS)
            enclosed[beyond] += sign * (last - first)
            for j in order[starts[int(near[edge, 3] / reach * _RINGS)] : starts[beyond]]:
                half = math.acos(min(across / distances[j], 1.0))
                lost[j] += sign * max(min(last, half) - max(first, -half), 0.0)
    for ring in range(1, _RINGS):
        enclosed[ring] += enclosed[ring - 1]
    for j in range(count):
        extra = 1 / max(1 - (lost[j] + enclosed[rings[j]]) / (2 * math.pi), 1 / _MAX_WEIGHT) - 1
        for k in range(len(radii)):
            sums[k] += extra * (distances[j] < radii[k])


@_compiled
def _largest(values: np.ndarray) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, value)
    return largest


@_compiled
def pair_counts(
    centres: np.ndarray,
    others: Grid,
    radii: np.ndarray,
    edges: np.ndarray,
    middles: Grid,
    edge_reach: float,
    border: bool,
    isotropic: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """For each radius, the weighted number of pairs that are closer than it, and the number of centres used."""
    sums, used = np.zeros(len(radii)), np.zeros(len(radii))
    reach = _largest(radii)
    runs = np.empty((max(others.rows, middles.rows), 2), np.int64)
    squares_buffer, near_buffer = np.empty(len(others.x)), np.empty((len(edges), 4))
    for i in range(len(centres)):
        x, y = centres[i, 0], centres[i, 1]
        squares = _squared_distances(others, x, y, reach, runs, squares_buffer)
        near = (
            _near_edges(edges, middles, x, y, edge_reach, runs, near_buffer) if border or isotropic else near_buffer[:0]
        )
        to_edge = math.inf
        for edge in range(len(near)):
            to_edge = min(to_edge, near[edge, 3])
        itself = min(_count_below(squares, 1e-18), 1)
        for k in range(len(radii)):
            if not border or to_edge >= radii[k]:
                sums[k] += max(_count_below(squares, radii[k] ** 2) - itself, 0)
                used[k] += 1
        if isotropic and to_edge < reach:
            _add_isotropic(squares, near, to_edge, radii, sums)
    return sums, used


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})  # so that the sum is vectorised
def _weight_within(squares: np.ndarray, weights: np.ndarray, limit: float) -> float:
    total = 0.0
    for j in range(len(squares)):
        total += weights[j] if squares[j] < limit else 0.0
    return total


@_compiled
def translation_sums(
    centres: np.ndarray, others: Grid, radii: np.ndarray, reach: float, overlaps: np.ndarray
) -> np.ndarray:
    """For each radius, the number of pairs that are closer than it, weighted by the translation correction.

    A pair's weight is 1 over the proportion of the window that overlaps its copy shifted by the pair's offset.
    `overlaps` tabulates that proportion for shifts from -`reach` to `reach` along each axis, in `SHIFTS` steps and one
    more. It is interpolated bilinearly, which is exact for a rectangle.
    """
    sums = np.zeros(len(radii))
    runs = np.empty((others.rows, 2), np.int64)
    table = overlaps.ravel()
    squares_buffer, weights = np.empty(len(others.x)), np.empty(len(others.x))
    per_um = SHIFTS / 2 / reach
    for i in range(len(centres)):
        x, y = centres[i, 0], centres[i, 1]
        count = 0
        squares = _squared_distances(others, x, y, reach, runs, squares_buffer)
        for run in range(_runs(others, x, y, reach, runs)):
            xs, ys, to = others.x[runs[run, 0] : runs[run, 1]], others.y[runs[run, 0] : runs[run, 1]], weights[count:]
            for j in range(len(xs)):
                to[j] = _overlap(table, (xs[j] - x + reach) * per_um, (ys[j] - y + reach) * per_um)
            count += len(xs)
        for j in range(count):
            weights[j] = 1 / max(weights[j], 1 / _MAX_WEIGHT)
        itself = min(_count_below(squares, 1e-18), 1)
        for k in range(len(radii)):
            sums[k] += max(_weight_within(squares, weights, radii[k] ** 2) - itself, 0.0)
    return sums


@_compiled
def _overlap(table: np.ndarray, x: float, y: float) -> float:
    x, y = min(max(x, 0.0), SHIFTS), min(max(y, 0.0), SHIFTS)
    column, row = np.int32(x), np.int32(y)
    at, u = row * (SHIFTS + 2) + column, x - column
    left, right = table[np.uint32(at)], table[np.uint32(at + 1)]
    lower_left, lower_right = table[np.uint32(at + SHIFTS + 2)], table[np.uint32(at + SHIFTS + 3)]
    upper = left + u * (right - left)
    return upper + (y - row) * (lower_left + u * (lower_right - lower_left) - upper)
