"""The network's output maps for a whole image, computed in tiles.

The tiles are fixed to the image, so a pixel's values are exactly the same whichever block they are requested for.
"""

from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from trigone.cells.levels import OFFSET_UNIT_PX, WORKING_DIAMETER_PX, compressed, resampled
from trigone.cells.network import LOG_SIZE
from trigone.cells.outlines import LOGIT_STEPS, OFFSET_STEPS
from trigone.cells.running import Runner, on_each_core
from trigone.cells.survey import Read, Survey
from trigone.core.arrays import Floats
from trigone.core.blocks import Block, Window, blocks

SQUARE_PX = 16  # working pixels to the side of a square. Windows here count squares.
_TILE, _HALO = 44, 2
_INPUT_DIAMETER_PX = WORKING_DIAMETER_PX - 1  # well within the trained range, and saves a seventh of the pixels
_BLANK = 0.08  # a tile with less contrast than this, relative to a typical nucleus, is skipped
_STEPS = np.array([LOGIT_STEPS, *[OFFSET_STEPS * OFFSET_UNIT_PX] * 2, LOGIT_STEPS], np.float32)[:, None, None]
_NOTHING = -127

Maps = NDArray[np.int8]  # (map, y, x): foreground, down, right and proximity, in the steps that `outlines` takes


def scaled(window: Window, factor: int) -> Window:
    rows, columns = (slice(span.start * factor, span.stop * factor) for span in window)
    return rows, columns


def within(window: Window, frame: Window) -> Window:
    """The part of `window` that lies in `frame`, for indexing an array that holds `frame`."""
    rows, columns = (
        slice(max(span.start, outer.start) - outer.start, min(span.stop, outer.stop) - outer.start)
        for span, outer in zip(window, frame, strict=True)
    )
    return rows, columns


class TiledMaps:
    """Computes and caches the network's maps, tile by tile.

    The image is a grid of squares, each `square_px` image pixels wide and `SQUARE_PX` working pixels wide.
    """

    def __init__(self, read: Read, shape: tuple[int, int], found: Survey, run: Runner) -> None:
        self.square_px = round(SQUARE_PX * found.diameter_px / _INPUT_DIAMETER_PX)
        self._read, self._levels, self._run = read, found.levels, run
        self._image = slice(0, shape[0]), slice(0, shape[1])
        self._squares = -(-shape[0] // self.square_px), -(-shape[1] // self.square_px)
        self._tiles = {
            (tile.inner[0].start // _TILE, tile.inner[1].start // _TILE): tile
            for tile in blocks(self._squares, _TILE, _HALO)
        }
        self._cache: dict[tuple[int, int], Maps | None] = {}
        self.has_gaps = False  # whether any pixel so far was not acquired

    def around(self, window: Window, context_px: int) -> Window:
        """The squares that hold a window of the image's pixels and `context_px` working pixels around it."""
        more = -(-context_px // SQUARE_PX)
        rows, columns = (
            slice(max(span.start // self.square_px - more, 0), min(-(-span.stop // self.square_px) + more, limit))
            for span, limit in zip(window, self._squares, strict=True)
        )
        return rows, columns

    def of(self, squares: Window) -> Maps | None:
        """The maps of a window of squares, or None if it is blank.

        Request windows in row order: a tile stays in the cache until a window below it is requested.
        """
        rows, columns = (range(span.start // _TILE, -(-span.stop // _TILE)) for span in squares)
        self._cache = {place: maps for place, maps in self._cache.items() if place[0] >= rows[0]}
        places = list(product(rows, columns))
        if missing := [place for place in places if place not in self._cache]:
            self._cache.update(
                zip(missing, self._compute_tiles([self._tiles[place] for place in missing]), strict=True)
            )
        if all(self._cache[place] is None for place in places):
            return None
        frame = scaled(squares, SQUARE_PX)
        joined = np.full((len(_STEPS), *(span.stop - span.start for span in frame)), _NOTHING, np.int8)
        for place in places:
            if (maps := self._cache[place]) is not None:
                tile = scaled(self._tiles[place].inner, SQUARE_PX)
                joined[:, *within(tile, frame)] = maps[:, *within(frame, tile)]
        return joined

    def _compute_tiles(self, tiles: list[Block]) -> list[Maps | None]:
        """The maps of several tiles. Their pixels are read at once, so that a file's chunks are decoded only once."""
        rows, columns = (
            slice(min(span.start for span in spans), max(span.stop for span in spans))
            for spans in zip(*(tile.outer for tile in tiles), strict=True)
        )
        frame = within(scaled((rows, columns), self.square_px), self._image)
        pixels = self._read(frame)
        self.has_gaps |= pixels.dtype.kind == "f" and not np.isfinite(pixels).all()
        return on_each_core(
            lambda tile: self._compute_tile(pixels[within(scaled(tile.outer, self.square_px), frame)], tile), tiles
        )

    def _compute_tile(self, pixels: Floats, tile: Block) -> Maps | None:
        if pixels.min() == pixels.max():
            return None
        high, wide = (span.stop - span.start for span in tile.outer)
        light = self._levels.normalise(np.asarray(pixels, np.float32))
        light = np.pad(light, [(0, -side % self.square_px) for side in light.shape])
        light = resampled(light, (high * SQUARE_PX, wide * SQUARE_PX))
        if np.ptp(cv2.resize(light, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)) < _BLANK:
            return None
        maps = self._run(compressed(light)[None])[:LOG_SIZE, *scaled(tile.inner_of_outer, SQUARE_PX)]
        return np.clip(np.rint(maps * _STEPS), _NOTHING, 127).astype(np.int8)
