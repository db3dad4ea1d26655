"""Turning the network's maps into labelled nuclei.

Each foreground pixel follows the offsets to its nucleus's centre, which is a local maximum of proximity. The arithmetic
is in integers and looks no farther than `CONTEXT_PX`, so a window gives exactly the same nuclei as the whole image. A
watershed would not, because its flooding has no distance limit.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from trigone.core.arrays import Integers

Plane = NDArray[np.int8]

LOGIT_STEPS, OFFSET_STEPS = 16, 4  # the maps' quantisation: steps per logit, and per working pixel
REACH_PX = 28  # the farthest that a nucleus extends from its centre along either axis, in working pixels
_APART_PX = 2  # a centre has the highest proximity within this distance
CONTEXT_PX = 3 * REACH_PX + _APART_PX + 2
_FOLLOWS = 2
_SMALLEST_PX = 16
_LEAST_PROXIMITY = -LOGIT_STEPS // 2


@numba.njit(cache=True, nogil=True)
def find_nuclei(maps: NDArray[np.int8]) -> tuple[NDArray[np.int32], Integers]:
    """Labels 1 to n in the row order of their centres, and those centres as (y, x). Each nucleus is in one piece."""
    foreground, down, right, proximity = maps[0], maps[1], maps[2], maps[3]
    height, width = foreground.shape
    goals = np.full((height, width), -1, np.int32)
    for y in range(height):
        for x in range(width):
            if foreground[y, x] > 0:
                end_y, end_x = _follow(foreground, down, right, y, x)
                goals[y, x] = _climb(foreground, proximity, end_y, end_x, y, x)
    labels = np.zeros((height, width), np.int32)
    centres = []
    queue = np.empty(((2 * REACH_PX + 1) ** 2, 2), np.int64)
    for y in range(height):
        for x in range(width):
            if goals[y, x] == y * width + x and proximity[y, x] >= _LEAST_PROXIMITY:
                area = _gather(goals, y, x, queue)
                if area >= _SMALLEST_PX:
                    centres.append(y * width + x)
                    for index in range(area):
                        labels[queue[index, 0], queue[index, 1]] = len(centres)
    flat = np.array(centres, np.int64)
    return labels, np.stack((flat // width, flat % width), axis=1)


@numba.njit(cache=True, nogil=True)
def _follow(foreground: Plane, down: Plane, right: Plane, start_y: int, start_x: int) -> tuple[int, int]:
    """Where the offsets lead. The first step falls short or overshoots, and later ones correct it."""
    height, width = foreground.shape
    y, x = start_y, start_x
    for _ in range(_FOLLOWS):
        to_y = min(max(y + (down[y, x] + OFFSET_STEPS // 2) // OFFSET_STEPS, 0), height - 1)
        to_x = min(max(x + (right[y, x] + OFFSET_STEPS // 2) // OFFSET_STEPS, 0), width - 1)
        if max(abs(to_y - start_y), abs(to_x - start_x)) > REACH_PX or foreground[to_y, to_x] <= 0:
            break
        y, x = to_y, to_x
    return y, x


@numba.njit(cache=True, nogil=True)
def _climb(foreground: Plane, proximity: Plane, y: int, x: int, start_y: int, start_x: int) -> int:
    """The flat index of the centre uphill of (y, x), or -1 if it is out of reach. A tie goes to the first pixel."""
    height, width = proximity.shape
    while max(abs(y - start_y), abs(x - start_x)) <= REACH_PX:
        best, best_y, best_x = -128, y, x
        for near_y in range(max(y - _APART_PX, 0), min(y + _APART_PX + 1, height)):
            for near_x in range(max(x - _APART_PX, 0), min(x + _APART_PX + 1, width)):
                if proximity[near_y, near_x] > best and foreground[near_y, near_x] > 0:
                    best, best_y, best_x = proximity[near_y, near_x], near_y, near_x
        if best_y == y and best_x == x:
            return y * width + x
        y, x = best_y, best_x
    return -1


@numba.njit(cache=True, nogil=True)
def _gather(goals: NDArray[np.int32], centre_y: int, centre_x: int, queue: Integers) -> int:
    """Flood-fill the pixels that lead to a centre: put them in `queue`, clear their `goals`, and return their count."""
    height, width = goals.shape
    goal = goals[centre_y, centre_x]
    queue[0, 0], queue[0, 1], goals[centre_y, centre_x] = centre_y, centre_x, -1
    done, count = 0, 1
    while done < count:
        y, x = queue[done, 0], queue[done, 1]
        done += 1
        for near_y, near_x in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= near_y < height and 0 <= near_x < width and goals[near_y, near_x] == goal:
                queue[count, 0], queue[count, 1], goals[near_y, near_x] = near_y, near_x, -1
                count += 1
    return count


@numba.njit(cache=True, nogil=True)
def to_image_pixels(
    labels: NDArray[np.int32], foreground: Plane, rows: Integers, columns: Integers, working_px: int, own_px: int
) -> NDArray[np.int32]:
    """Resample labels from the working resolution to the image's `rows` and `columns`.

    `own_px` image pixels span `working_px` working pixels. Outlines come from the interpolated foreground, so they are
    smooth however much finer the image is.
    """
    height, width = labels.shape
    result = np.zeros((len(rows), len(columns)), np.int32)
    above, lower = np.divmod((2 * rows + 1) * working_px - own_px, 2 * own_px)
    before, later = np.divmod((2 * columns + 1) * working_px - own_px, 2 * own_px)
    for i in range(len(rows)):
        top, bottom = max(above[i], 0), min(above[i] + 1, height - 1)
        for j in range(len(columns)):
            left, right = max(before[j], 0), min(before[j] + 1, width - 1)
            if not (labels[top, left] | labels[top, right] | labels[bottom, left] | labels[bottom, right]):
                continue
            level, nearest, label = 0, 0, 0
            for y, weight_y in ((top, 2 * own_px - lower[i]), (bottom, lower[i])):
                for x, weight_x in ((left, 2 * own_px - later[j]), (right, later[j])):
                    weight = weight_y * weight_x
                    level += weight * foreground[y, x]
                    if labels[y, x] and weight > nearest:
                        nearest, label = weight, labels[y, x]
            if level > 0:
                result[i, j] = label
    return result
