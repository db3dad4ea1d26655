"""The block-wise image iterator: chosen windows of a slide at any scale, with each stored chunk decoded once."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from trigone.core.arrays import Mask, Pixels
from trigone.core.faults import may_be_damage
from trigone.core.progress import Progress, silent
from trigone.core.threads import cores, map_ahead
from trigone.io.slides.slide import Slide
from trigone.io.slides.source import Level

_BLOCK_PX = 2048  # a block's side as decoded, which bounds memory
_UPSAMPLING_ALLOWED = 1.03  # "40x" scanners differ by a few per cent; that should not cost four times the decoding
_KERNEL_PX = 2  # how far resampling reaches


@dataclass(frozen=True)
class Windows:
    """Squares of `size` pixels every `step` pixels, at the scale where a step is `step_px` pixels of level 0."""

    step_px: int
    step: int
    size: int
    origin_px: tuple[float, float] = (0, 0)  # the first window's corner, x and y, in level 0

    def shape_within(self, slide: Slide) -> tuple[int, int]:
        """The rows and columns of windows that lie wholly inside the slide."""
        size_px = self.size * self.step_px / self.step
        room_px = np.subtract((slide.width_px, slide.height_px), self.origin_px)
        columns, rows = (max(int((side - size_px) // self.step_px) + 1, 0) for side in room_px)
        return rows, columns


@dataclass(frozen=True)
class Block:
    """Adjoining windows, from window (`row`, `column`) on. Only pixels of windows in `ready` are meaningful."""

    row: int
    column: int
    pixels: Pixels
    ready: Mask  # wanted and readable
    damaged: Mask  # wanted, but touching a chunk that could not be decoded; its pixels are white

    @property
    def place(self) -> tuple[slice, slice]:
        """Its rows and columns among all the windows."""
        rows, columns = self.ready.shape
        return slice(self.row, self.row + rows), slice(self.column, self.column + columns)


def read_blocks(
    slide: Slide, windows: Windows, wanted: Mask, progress: Progress = silent, *, pyramid: bool = True
) -> Iterator[Block]:
    """The blocks that hold the `wanted` windows, in row order, decoded in threads ahead of the caller.

    Blocks lie on a fixed grid, so a window's pixels do not depend on which others are wanted. Without
    `pyramid`, only level 0 is read.
    """
    reader = _Reader(slide, windows, wanted, pyramid)
    threads = min(cores(), 24)
    for done, block in enumerate(map_ahead(reader.block, reader.places, threads, ahead=threads + 1), 1):
        progress("Reading", done, len(reader.places))
        yield block


def read_salvaging(slide: Slide, windows: Windows, wanted: Mask, progress: Progress = silent) -> Iterator[Block]:
    """`read_blocks`, and then from level 0 the windows that were damaged.

    One damaged chunk of a coarse level would otherwise hide millimetres of tissue.
    """
    missing = wanted
    for pyramid in (True, False):
        asked, missing = missing, np.zeros_like(wanted)
        for block in read_blocks(slide, windows, asked, progress, pyramid=pyramid):
            missing[block.place] = block.damaged
            yield block
        if not missing.any():
            break


class _Span:
    """One block's extent along one axis: its windows, its pixels as decoded, and the chunks under each window."""

    def __init__(
        self, first: int, count: int, windows: Windows, origin_px: float, downsample: float, chunk: int, side: int
    ) -> None:
        self.windows = slice(first, first + count)
        self.chunk, self.side = chunk, side
        step = windows.step_px / downsample
        starts = np.arange(first, first + count)[:, None] * step + origin_px / downsample
        stops = starts + windows.size * step / windows.step
        self.start, self.stop = round(starts[0, 0]), max(round(stops[-1, 0]), round(starts[0, 0]) + 1)
        self.length = (count - 1) * windows.step + windows.size
        self.chunks = np.arange(max(self.start, 0) // chunk, -(-min(self.stop, side) // chunk))
        edges = self.chunks * chunk
        self.touches = ((starts < edges + chunk) & (stops > edges)).astype(np.float32)
        reach = 0 if self.stop - self.start == self.length else _KERNEL_PX
        self.needs = ((starts - reach < edges + chunk) & (stops + reach > edges)).astype(np.float32)

    def overlap(self, index: int, decoded: int) -> tuple[slice, slice]:
        """Where a chunk, of which `decoded` pixels exist, meets the block: in the block, and in the chunk."""
        edge = index * self.chunk
        start = max(edge, self.start)
        stop = max(min(edge + decoded, self.stop, self.side), start)
        return slice(start - self.start, stop - self.start), slice(start - edge, stop - edge)


class _Reader:
    def __init__(self, slide: Slide, windows: Windows, wanted: Mask, pyramid: bool) -> None:
        self._slide, self._wanted = slide, wanted
        levels = slide.source.levels if pyramid else slide.source.levels[:1]
        self._level, self._shrink = cheapest_level(levels, windows.step_px / windows.step)
        level, shrink = levels[self._level], self._shrink
        downsample = level.downsample * shrink
        count = max(1, min(round(_BLOCK_PX * downsample / windows.step_px), _BLOCK_PX // windows.step))

        def spans(total: int, origin_px: float, chunk: int, side: int) -> list[_Span]:
            layout = windows, origin_px, downsample, chunk // shrink, -(-side // shrink)
            return [_Span(first, min(count, total - first), *layout) for first in range(0, total, count)]

        down = spans(wanted.shape[0], windows.origin_px[1], level.chunk_height, level.height)
        across = spans(wanted.shape[1], windows.origin_px[0], level.chunk_width, level.width)
        self.places = [(y, x) for y in down for x in across if wanted[y.windows, x.windows].any()]
        # A chunk under several blocks is kept until the last of them has taken it.
        self._users = Counter(chunk for place in self.places for chunk in self._chunks_under(*place))
        self._kept: dict[tuple[int, int], Pixels | None] = {}
        self._locks = [threading.Lock() for _ in range(1024)]

    def _chunks_under(self, y: _Span, x: _Span) -> list[tuple[int, int]]:
        rows, columns = np.nonzero(y.needs.T @ self._wanted[y.windows, x.windows] @ x.needs)
        return list(zip(y.chunks[rows].tolist(), x.chunks[columns].tolist(), strict=True))

    def block(self, place: tuple[_Span, _Span]) -> Block:
        y, x = place
        canvas = np.full((y.stop - y.start, x.stop - x.start, 3), 255, np.uint8)
        failed = np.zeros((len(y.chunks), len(x.chunks)), np.float32)
        for row, column in self._chunks_under(y, x):
            pixels = self._take((row, column))
            if pixels is None:
                failed[row - y.chunks[0], column - x.chunks[0]] = 1
                continue
            (to_y, from_y), (to_x, from_x) = y.overlap(row, pixels.shape[0]), x.overlap(column, pixels.shape[1])
            canvas[to_y, to_x] = pixels[from_y, from_x]
        wanted = self._wanted[y.windows, x.windows]
        damaged = wanted & (y.touches @ failed @ x.touches.T > 0)
        pixels = self._slide.to_srgb(resized(canvas, x.length, y.length))
        return Block(y.windows.start, x.windows.start, pixels, wanted & ~damaged, damaged)

    def _take(self, chunk: tuple[int, int]) -> Pixels | None:
        with self._locks[hash(chunk) % len(self._locks)]:
            if chunk not in self._kept:
                self._kept[chunk] = self._decode(*chunk)
            self._users[chunk] -= 1
            return self._kept[chunk] if self._users[chunk] else self._kept.pop(chunk)

    def _decode(self, row: int, column: int) -> Pixels | None:
        try:
            return self._slide.source.read_chunk(self._level, row, column, self._shrink)
        except Exception as error:  # each codec has its own errors
            if not may_be_damage(error) or (isinstance(error, OSError) and error.errno):
                raise  # the installation, the machine or its disk failed, not the file
            self._slide.note_failure((self._level, row, column), error)
            return None


def cheapest_level(levels: list[Level], downsample: float) -> tuple[int, int]:
    """The coarsest level that is sharp enough, and how far its chunks can shrink as they are decoded."""
    limit = downsample * _UPSAMPLING_ALLOWED
    index = max((i for i, level in enumerate(levels) if level.downsample <= limit), default=0)
    level = levels[index]
    fitting = (
        shrink
        for shrink in (8, 4, 2)
        if level.downsample * shrink <= limit and not (level.chunk_width % shrink or level.chunk_height % shrink)
    )
    return index, next(fitting, 1)


def resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize by area averaging when shrinking, and by cubic interpolation near a ratio of 1, where averaging blurs."""
    if pixels.shape[:2] == (height, width):
        return pixels
    method = cv2.INTER_AREA if pixels.shape[1] > 1.4 * width else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))
