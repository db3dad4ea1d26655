"""Chunks that a pyramid stores with no bytes. At level 0 they are glass; above it, the finer level shows them."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from trigone.core import limits
from trigone.core.arrays import Mask, Pixels
from trigone.io.slides.source import Level

ReadChunk = Callable[[int, int, int, int], Pixels]  # as `Source.read_chunk`


class Gaps:
    """The chunks of each level that must not be decoded, given the stored size of each in row order.

    Aperio's encoder sometimes corrupts the coarser chunks that lie over an empty one. With `spreading` those are gaps
    too, as they are for OpenSlide.
    """

    def __init__(self, levels: Sequence[Level], sizes: Sequence[Sequence[int]], *, spreading: bool) -> None:
        self._levels = levels
        self._gaps: list[Mask] = []
        for index, (level, stored) in enumerate(zip(levels, sizes, strict=True)):
            gaps = np.zeros(level.chunk_grid, bool)
            if 0 in stored:
                gaps.flat[np.flatnonzero(np.equal(stored[: gaps.size], 0))] = True
            if spreading and index:
                self._spread(index - 1, gaps)
            self._gaps.append(gaps)

    def _spread(self, finer: int, gaps: Mask) -> None:
        below, level = self._levels[finer], self._levels[finer + 1]
        ratio = below.downsample / level.downsample
        rows, columns = np.nonzero(self._gaps[finer])
        rows = ((rows + 0.5) * below.chunk_height * ratio // level.chunk_height).astype(int)
        columns = ((columns + 0.5) * below.chunk_width * ratio // level.chunk_width).astype(int)
        gaps[rows.clip(max=gaps.shape[0] - 1), columns.clip(max=gaps.shape[1] - 1)] = True

    def __contains__(self, chunk: tuple[int, int, int]) -> bool:
        level, row, column = chunk
        return bool(self._gaps[level][row, column])

    def filled(self, level: int, row: int, column: int, shrink: int, read: ReadChunk) -> Pixels:
        """A gap's pixels at 1/`shrink`, from the chunks under it."""
        shape = self._levels[level]
        size = shape.chunk_width // shrink, shape.chunk_height // shrink
        if self._gaps[0][self._under(level, row, column, 0)].all():
            return np.full((size[1], size[0], 3), 255, np.uint8)
        below = self._levels[level - 1]
        scale = shape.downsample / below.downsample
        step = _finer_shrink(below, scale, shrink)
        top, bottom = (round(edge * shape.chunk_height * scale / step) for edge in (row, row + 1))
        left, right = (round(edge * shape.chunk_width * scale / step) for edge in (column, column + 1))
        limits.SLIDE_PIECE.check((bottom - top) * (right - left))
        canvas = np.full((bottom - top, right - left, 3), 255, np.uint8)
        for finer_row, finer_column in np.mgrid[self._under(level, row, column, level - 1)].reshape(2, -1).T.tolist():
            y, x = finer_row * below.chunk_height // step, finer_column * below.chunk_width // step
            piece = read(level - 1, finer_row, finer_column, step)
            _paste(piece[: -(-below.height // step) - y, : -(-below.width // step) - x], canvas, y - top, x - left)
        return np.asarray(cv2.resize(canvas, size, interpolation=cv2.INTER_AREA))

    def _under(self, level: int, row: int, column: int, finer: int) -> tuple[slice, slice]:
        """The rows and columns of the chunks of the level `finer` that a chunk covers."""
        shape, below = self._levels[level], self._levels[finer]
        scale = shape.downsample / below.downsample

        def span(index: int, chunks: float, count: int) -> slice:
            return slice(min(math.floor(index * chunks), count - 1), min(math.ceil((index + 1) * chunks), count))

        rows, columns = below.chunk_grid
        return (
            span(row, scale * shape.chunk_height / below.chunk_height, rows),
            span(column, scale * shape.chunk_width / below.chunk_width, columns),
        )


def _finer_shrink(below: Level, scale: float, shrink: int) -> int:
    """How far the chunks of `below` can shrink as they are decoded, for a gap `scale` times as coarse at 1/`shrink`."""
    whole = round(scale) * shrink if abs(scale - round(scale)) < 0.01 else 1
    return math.gcd(8, whole, below.chunk_width, below.chunk_height)


def _paste(piece: Pixels, canvas: Pixels, y: int, x: int) -> None:
    """Put the corner of `piece` at (`y`, `x`) of `canvas`, which may hold only part of it."""
    piece = piece[max(-y, 0) :, max(-x, 0) :]
    place = canvas[max(y, 0) :, max(x, 0) :][: piece.shape[0], : piece.shape[1]]
    place[:] = piece[: place.shape[0], : place.shape[1]]
