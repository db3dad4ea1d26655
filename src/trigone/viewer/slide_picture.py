"""An H&E slide as tiles. They line up with the stored ones, which are decoded straight to the size wanted."""

import weakref
from collections.abc import Sequence
from functools import partial

import numpy as np

from trigone.core.arrays import Pixels
from trigone.core.faults import may_be_damage
from trigone.io.slides.blocks import cheapest_level, resized
from trigone.io.slides.slide import Slide
from trigone.viewer.cache import Cache
from trigone.viewer.pictures import TILE_PX, ChannelDisplay, Picture

_MOST_SHRINK = 4  # beyond this a tile is made from finer tiles, so that a slide with no pyramid is never held whole
_DAMAGED = 128


class SlidePicture(Picture):
    """The slide is closed when the last request that uses it has ended."""

    plain = False

    def __init__(self, slide: Slide, cache: Cache) -> None:
        super().__init__(slide.frame, slide.frame.size_px, slide.mpp, (0, 0), dark=False)
        self.slide, self._cache = slide, cache
        weakref.finalize(self, slide.source.close)
        first = slide.source.levels[0]
        if first.chunk_width == first.chunk_height <= 2 * TILE_PX:
            self.tile_px = first.chunk_width * max(TILE_PX // first.chunk_width, 1)

    def tile(self, downsample: int, column: int, row: int, inks: Sequence[ChannelDisplay] = ()) -> Pixels:
        return self.slide.to_srgb(self._stored_colours(downsample, column, row))

    def _stored_colours(self, downsample: int, column: int, row: int) -> Pixels:
        level, shrink = cheapest_level(self.slide.source.levels, downsample)
        place = downsample, column, row
        if downsample > _MOST_SHRINK * self.slide.source.levels[level].downsample * shrink:
            return self._cache.get((self.key, place), partial(self._from_finer, *place))
        return resized(self._read(level, shrink, *self.window(*place)), *self.shape(*place)[::-1])

    def _from_finer(self, downsample: int, column: int, row: int) -> Pixels:
        half = downsample // 2
        columns = [x for x in (2 * column, 2 * column + 1) if self.has(half, x, 0)]
        rows = [y for y in (2 * row, 2 * row + 1) if self.has(half, 0, y)]
        joined = np.vstack([np.hstack([self._stored_colours(half, x, y) for x in columns]) for y in rows])
        return resized(joined, *self.shape(downsample, column, row)[::-1])

    def _read(self, index: int, shrink: int, rows: slice, columns: slice) -> Pixels:
        level = self.slide.source.levels[index]
        top, bottom = _span(rows, level.downsample * shrink, -(-level.height // shrink))
        left, right = _span(columns, level.downsample * shrink, -(-level.width // shrink))
        tall, wide = level.chunk_height // shrink, level.chunk_width // shrink
        canvas = np.full((bottom - top, right - left, 3), 255, np.uint8)
        for y in range(top // tall * tall, bottom, tall):
            for x in range(left // wide * wide, right, wide):
                chunk = index, y // tall, x // wide, shrink
                is_shared = y < top or x < left or y + tall > bottom or x + wide > right  # with other tiles
                decode = partial(self._decode, chunk, (tall, wide))
                pixels = self._cache.get((self.key, chunk), decode) if is_shared else decode()
                part = pixels[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
                canvas[max(y - top, 0) :, max(x - left, 0) :][: part.shape[0], : part.shape[1]] = part
        return canvas

    def _decode(self, chunk: tuple[int, int, int, int], shape: tuple[int, int]) -> Pixels:
        try:
            return self.slide.source.read_chunk(*chunk)
        except Exception as error:  # each codec has its own errors
            if not may_be_damage(error) or isinstance(error, PermissionError):
                raise
            return np.full((*shape, 3), _DAMAGED, np.uint8)


def _span(side: slice, scale: float, length: int) -> tuple[int, int]:
    """At least one pixel of a level that is `length` long."""
    start = min(round(side.start / scale), length - 1)
    return start, min(max(int(side.stop / scale + 0.5), start + 1), length)
