"""The loops behind Ripley's K. Points are sorted into a grid, so each row near a centre is one run of memory.

They use few of NumPy's functions, each of which would add seconds to compiling them on first use.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

SHIFTS = 128  # steps across the table of a window's overlaps with itself
_RINGS = 64
_HEAVIEST = 100.0  # spatstat's cap on a pair's weight
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class Grid(NamedTuple):
    """Points in row order of squares. Those of square i are at `starts[i]` up to `starts[i + 1]`."""

    x: np.ndarray
    y: np.ndarray
    order: np.ndarray  # where each was before
    starts: np.ndarray
    left: float
    top: float
    side: float
    columns: int
    rows: int


def sort_into_grid(xy: np.ndarray, reach: float) -> Grid:
    """A grid for finding what lies within `reach`, with about as many squares as points at most."""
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
    """Fill `order` so that the places of key k are `order[starts[k] : starts[k + 1]]`."""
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
    x, y, reach, count = (x - grid.left) / grid.side, (y - grid.top) / grid.side, reach / grid.side + 1e-9, 0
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
    """To the points within `reach` and some beyond, written into `out`."""
    count = 0
    for run in range(_runs(grid, x, y, reach, runs)):
        xs, ys, to = grid.x[runs[run, 0] : runs[run, 1]], grid.y[runs[run, 0] : runs[run, 1]], out[count:]
        for j in range(len(xs)):
            to[j] = (xs[j] - x) ** 2 + (ys[j] - y) ** 2
        count += len(xs)
    return out[:count]


@_compiled
def _fewer_than(values: np.ndarray, limit: float) -> int:
    count = 0
    for j in range(len(values)):
        count += values[j] < limit
    return count


@_compiled
def _near_edges(
    edges: np.ndarray, middles: Grid, x: float, y: float, reach: float, runs: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Rows of: the signed distance to an edge's line, its ends' places along that line, and the distance to it."""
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
    """Add to `sums` what each pair weighs beyond 1: it weighs 1 over the share of its circle that is in the window.

    Seen from inside, the window's edges add up to a full turn, and their parts within the circle to what it loses.
    Pairs are sorted into rings, so that an edge is looked at only by those whose circles it may cross.
    """
    reach, count = _largest(radii), 0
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
        extra = 1 / max(1 - (lost[j] + enclosed[rings[j]]) / (2 * math.pi), 1 / _HEAVIEST) - 1
        for k in range(len(radii)):
            sums[k] += extra * (distances[j] < radii[k])


@_compiled
def _largest(values: np.ndarray) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, value)
    return largest


@_compiled
def counted(
    centres: np.ndarray,
    others: Grid,
    radii: np.ndarray,
    edges: np.ndarray,
    middles: Grid,
    edge_reach: float,
    border: bool,
    isotropic: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """At each radius, the weighted sum of closer pairs, and the centres that it is over."""
    sums, used, reach = np.zeros(len(radii)), np.zeros(len(radii)), _largest(radii)
    runs = np.empty((max(others.rows, middles.rows), 2), np.int64)
    squares_room, near_room = np.empty(len(others.x)), np.empty((len(edges), 4))
    for i in range(len(centres)):
        x, y = centres[i, 0], centres[i, 1]
        squares = _squared_distances(others, x, y, reach, runs, squares_room)
        near = _near_edges(edges, middles, x, y, edge_reach, runs, near_room) if border or isotropic else near_room[:0]
        to_edge = math.inf
        for edge in range(len(near)):
            to_edge = min(to_edge, near[edge, 3])
        itself = min(_fewer_than(squares, 1e-18), 1)
        for k in range(len(radii)):
            if not border or to_edge >= radii[k]:
                sums[k] += max(_fewer_than(squares, radii[k] ** 2) - itself, 0)
                used[k] += 1
        if isotropic and to_edge < reach:
            _add_isotropic(squares, near, to_edge, radii, sums)
    return sums, used


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})  # so that the sum is taken in vectors
def _weight_within(squares: np.ndarray, weights: np.ndarray, limit: float) -> float:
    total = 0.0
    for j in range(len(squares)):
        total += weights[j] if squares[j] < limit else 0.0
    return total


@_compiled
def translated(centres: np.ndarray, others: Grid, radii: np.ndarray, reach: float, overlaps: np.ndarray) -> np.ndarray:
    """At each radius, the sum over closer pairs of 1 over the share of the window that their shift leaves.

    `overlaps` has that share for shifts from -`reach` to `reach`, each way, in `SHIFTS` steps and one more. It is
    interpolated bilinearly, which is exact for a rectangle.
    """
    sums, runs, table = np.zeros(len(radii)), np.empty((others.rows, 2), np.int64), overlaps.ravel()
    squares_room, weights, per_um = np.empty(len(others.x)), np.empty(len(others.x)), SHIFTS / 2 / reach
    for i in range(len(centres)):
        x, y, count = centres[i, 0], centres[i, 1], 0
        squares = _squared_distances(others, x, y, reach, runs, squares_room)
        for run in range(_runs(others, x, y, reach, runs)):
            xs, ys, to = others.x[runs[run, 0] : runs[run, 1]], others.y[runs[run, 0] : runs[run, 1]], weights[count:]
            for j in range(len(xs)):
                to[j] = _overlap(table, (xs[j] - x + reach) * per_um, (ys[j] - y + reach) * per_um)
            count += len(xs)
        for j in range(count):
            weights[j] = 1 / max(weights[j], 1 / _HEAVIEST)
        itself = min(_fewer_than(squares, 1e-18), 1)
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
