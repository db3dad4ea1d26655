"""Labelled tiles for training and scoring, and how they are cut from an annotated slide."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from trigone.core.arrays import Floats, Integers, Pixels
from trigone.core.progress import Progress
from trigone.he.tiling import Tiling
from trigone.io.slides.blocks import Windows, read_blocks
from trigone.io.slides.slide import Slide

_OFFSETS_TRIED = 4  # for each tile near a rare class


@dataclass(frozen=True)
class Examples:
    """Tiles of one size. Those of one group (a patient, or else a slide) stay on one side of every split."""

    pixels: Pixels
    labels: Integers  # indices into `classes`
    groups: Integers
    classes: tuple[str, ...]
    tile_um: float
    slides_known: bool  # if not, a group is only a tile and its exact copies
    origin: str  # in words, naming no patient


def labelled_tiles(
    slide: Slide,
    tiling: Tiling,
    areas: dict[str, shapely.Geometry],
    *,
    rare: Collection[str],
    most: int,
    random: np.random.Generator,
    progress: Progress,
) -> Iterator[tuple[str, Pixels]]:
    """Up to `most` tiles per class, each more than half covered by that class.

    The `areas` do not overlap (see `exclusive_areas`). Tiles of `rare` classes are also tried at random offsets from
    the grid, since small structures seldom fill a tile that lies on it.
    """
    step, size = tiling.windows.step, tiling.windows.size
    wanted = np.zeros(tiling.shape, bool)
    picks: list[tuple[str, Integers]] = []
    for name, area in areas.items():
        corners = covered_corners(tiling, area, _OFFSETS_TRIED if name in rare else 0, random)
        corners = corners[np.sort(random.permutation(len(corners))[:most])]
        wanted[tuple((corners // step).T)] = True
        picks.append((name, corners))
    # Windows are a step wider than tiles, so that each holds its tile at any offset.
    for block in read_blocks(slide, Windows(tiling.windows.step_px, step, size + step), wanted, progress):
        for name, corners in picks:
            local = corners - np.multiply((block.row, block.column), step)
            for y, x in local[((local >= 0) & (local // step < block.ready.shape)).all(1)]:
                if block.ready[y // step, x // step]:
                    yield name, block.pixels[y : y + size, x : x + size]


def covered_corners(tiling: Tiling, area: shapely.Geometry, offsets: int, random: np.random.Generator) -> Integers:
    """The top left corners (y, x), in the model's pixels, of tiles that `area` more than half covers."""
    step = tiling.windows.step
    surroundings = area.simplify(tiling.stride_um / 8).buffer(2 * tiling.tile_um, quad_segs=2)
    near = np.argwhere(tiling.within(surroundings)) * step
    shifted = np.repeat(near, offsets, axis=0) + random.integers(step, size=(len(near) * offsets, 2))
    corners = np.unique(np.concatenate([near, shifted]), axis=0)
    corners = corners[(corners <= np.multiply(np.subtract(tiling.shape, 1), step)).all(1)]
    return corners[_cover(area, corners * tiling.stride_um / step, tiling.tile_um) > 0.5 + 1e-9]


def _cover(area: shapely.Geometry, corners_um: Floats, tile_um: float) -> Floats:
    y, x = corners_um.T
    boxes = shapely.box(x, y, x + tile_um, y + tile_um)
    shapely.prepare(area)
    coverage = shapely.contains(area, boxes).astype(float)
    for index in np.flatnonzero(shapely.intersects(area, boxes) & (coverage == 0)):
        coverage[index] = shapely.clip_by_rect(area, *boxes[index].bounds).area / tile_um**2
    return coverage


def exclusive_areas(shapes: Sequence[tuple[str, shapely.Geometry]]) -> dict[str, shapely.Geometry]:
    """Each class's area. A shape drawn within or across a larger one, such as a vessel in stroma, takes that part."""
    ordered = sorted(shapes, key=lambda shape: shape[1].area)
    tree = shapely.STRtree([area for _, area in ordered])
    parts: dict[str, list[shapely.Geometry]] = {}
    for index, (name, area) in enumerate(ordered):
        smaller = [ordered[other][1] for other in tree.query(area) if other < index and ordered[other][0] != name]
        parts.setdefault(name, []).append(area.difference(shapely.union_all(smaller)) if smaller else area)
    return {name: shapely.union_all(parts[name]) for name in sorted(parts)}
