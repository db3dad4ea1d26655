"""Epithelial objects, the tumour buds among them, and their hotspot."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.blocks import Window, blocks
from trigone.core.errors import InputError

MOST_NUCLEI = 4
HOTSPOT_MM2 = 0.785
HOTSPOT_RADIUS_UM = 1000 * (HOTSPOT_MM2 / np.pi) ** 0.5


@dataclass(frozen=True)
class Objects:
    """`table` has `x_um`, `y_um`, `nuclei` and `cut` (by the image's edge). `of_cell` is a row of it, or -1."""

    table: pd.DataFrame
    of_cell: Integers

    @property
    def small(self) -> pd.Series:
        return self.table["nuclei"].between(1, MOST_NUCLEI)

    def cells_in(self, chosen: pd.Series) -> Mask:
        """Whether each cell is in one of the chosen objects."""
        return np.append(chosen.to_numpy(bool), False)[self.of_cell]


def find_buds(epithelium: ArrayLike, nuclei_xy_um: ArrayLike, mpp: float) -> pd.DataFrame:
    """The connected objects of a mask with one to four nuclei: their centroid `x_um` and `y_um`, `nuclei`, `area_um2`.

    Pixels that touch at a corner are connected. Pixel (i, j) spans `mpp` µm from (j, i) × `mpp`. An object at the
    mask's edge counts, and has `cut` set, since it may be part of a larger one.
    """
    mask, nuclei = np.asarray(epithelium), np.asarray(nuclei_xy_um, float)
    if mask.ndim != 2 or not 0 < mpp < np.inf or (nuclei.size and nuclei.shape[1:] != (2,)):
        raise InputError(
            "find_buds needs a 2-D mask, a row of x and y in µm for each nucleus, and a pixel size above 0."
        )
    if mask.dtype.kind == "f" and not np.isin(mask, (0, 1)).all():
        raise InputError("The epithelium has values between 0 and 1. Threshold it first, as in probability >= 0.5.")
    objects = objects_in_mask(mask.__getitem__, mask.shape, nuclei.reshape(-1, 2), mpp)
    return objects.table[objects.small].sort_values(["y_um", "x_um"], ignore_index=True)


def objects_in_mask(
    read: Callable[[Window], np.ndarray], shape: tuple[int, int], xy_um: Floats, mpp: float, block_px: int = 2048
) -> Objects:
    """Label a mask block by block, and join the parts that touch across seams."""
    x, y = np.floor(xy_um / mpp).T
    part_of_cell, sums = np.zeros(len(xy_um), np.int64), [np.zeros((1, 3))]  # part 0 is the background
    rows: dict[int, Integers] = defaultdict(lambda: np.zeros(shape[1], np.int64))  # the parts along each block's sides
    columns: dict[int, Integers] = defaultdict(lambda: np.zeros(shape[0], np.int64))
    parts = 0
    for down, across in (block.inner for block in blocks(shape, block_px, 0)):
        count, labels, stats, centres = cv2.connectedComponentsWithStats((read((down, across)) > 0).astype(np.uint8))
        numbers = np.r_[0, parts + 1 : parts + count]
        area = stats[1:, [cv2.CC_STAT_AREA]]
        sums.append(np.hstack([area, area * (centres[1:] + np.add((across.start, down.start), 0.5))]))
        rows[down.start][across], rows[down.stop - 1][across] = numbers[labels[0]], numbers[labels[-1]]
        columns[across.start][down], columns[across.stop - 1][down] = numbers[labels[:, 0]], numbers[labels[:, -1]]
        here = (down.start <= y) & (y < down.stop) & (across.start <= x) & (x < across.stop)
        part_of_cell[here] = numbers[labels[y[here].astype(int) - down.start, x[here].astype(int) - across.start]]
        parts += count - 1
    seams = [(lines[at - 1], lines[at]) for lines in (rows, columns) for at in list(lines) if at and not at % block_px]
    touching = [np.c_[a[one], b[other]] for a, b in seams for one, other in _NEIGHBOURS]
    pairs = np.vstack([np.empty((0, 2), np.int64), *(each[each.all(axis=1)] for each in touching)])
    of_part = np.r_[-1, _groups(pairs - 1, parts)]
    area, sum_x, sum_y = (np.bincount(of_part[1:], column[1:]) for column in np.vstack(sums).T)
    of_cell, rim = of_part[part_of_cell], np.r_[rows[0], rows[shape[0] - 1], columns[0], columns[shape[1] - 1]]
    table = {
        "x_um": sum_x / area * mpp,
        "y_um": sum_y / area * mpp,
        "nuclei": np.bincount(of_cell[of_cell >= 0], minlength=len(area)),
        "area_um2": area * mpp**2,
        "cut": np.isin(np.arange(len(area)), of_part[rim]),
    }
    return Objects(pd.DataFrame(table), of_cell)


_NEIGHBOURS = ((np.s_[:], np.s_[:]), (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]))


def objects_by_distance(xy_um: Floats, epithelial: Mask, link_um: float) -> Objects:
    """For cells without an image: epithelial cells within `link_um` of each other are one object."""
    own, of_cell = xy_um[epithelial], np.full(len(xy_um), -1)
    of_cell[epithelial] = groups = _groups(KDTree(own).query_pairs(link_um, output_type="ndarray"), len(own))
    nuclei = np.bincount(groups)
    x, y = (np.bincount(groups, axis) / nuclei for axis in own.T)
    to_edge = np.minimum(own - xy_um.min(axis=0, initial=np.inf), xy_um.max(axis=0, initial=-np.inf) - own).min(axis=1)
    cut = np.bincount(groups, to_edge < link_um / 2) > 0
    return Objects(pd.DataFrame({"x_um": x, "y_um": y, "nuclei": nuclei, "cut": cut}), of_cell)


def _groups(pairs: Integers, count: int) -> Integers:
    links = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(count, count))
    return connected_components(links, directed=False)[1]


@dataclass(frozen=True)
class Hotspot:
    """The most buds in any circle of 0.785 mm², and such a circle's centre."""

    buds: int
    x_um: float = np.nan
    y_um: float = np.nan

    @property
    def grade(self) -> str:
        """ITBCC's grade, which was defined on colorectal H&E."""
        return "Bd1" if self.buds < 5 else "Bd2" if self.buds < 10 else "Bd3"


def hotspot(buds_xy_um: ArrayLike) -> Hotspot:
    """The exact best circle: one of the best has a bud on its rim, so a circle is swung round each bud in turn."""
    buds, radius = np.asarray(buds_xy_um, float).reshape(-1, 2), HOTSPOT_RADIUS_UM
    tree, best = KDTree(buds), Hotspot(0)
    for bud in buds:
        if len(near := tree.query_ball_point(bud, 2 * radius)) <= best.buds:
            continue
        offsets = buds[near] - bud
        offsets = offsets[offsets.any(axis=1)]
        half = np.arccos(np.minimum(np.hypot(*offsets.T) / (2 * radius), 1))
        enter = (np.arctan2(offsets[:, 1], offsets[:, 0]) - half) % (2 * np.pi)
        leave = enter + 2 * half
        angles = np.sort(np.r_[0, enter])
        held = np.searchsorted(angles, angles, "right") - 1 - np.searchsorted(np.sort(leave), angles)
        held += len(leave) - np.searchsorted(np.sort(leave), angles + 2 * np.pi)  # those that wrap past a full turn
        if (count := int(held.max()) + len(near) - len(offsets)) > best.buds:
            angle = angles[held.argmax()]
            best = Hotspot(count, *(bud + radius * np.array([np.cos(angle), np.sin(angle)])).tolist())
    return _centred(best, buds) if best.buds else best


def _centred(found: Hotspot, buds: Floats) -> Hotspot:
    """The same buds' circle, moved to have them as near its middle as can be."""
    held = buds[np.hypot(*(buds - (found.x_um, found.y_um)).T) <= HOTSPOT_RADIUS_UM + 1e-6]
    middle = shapely.minimum_bounding_circle(shapely.multipoints(held)).centroid
    return Hotspot(found.buds, *((middle.x, middle.y) if not middle.is_empty else held[0].tolist()))
