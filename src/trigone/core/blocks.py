"""Cutting a plane into blocks with a margin, for work that must not depend on where the seams fall."""

from collections.abc import Iterator
from dataclasses import dataclass

Window = tuple[slice, slice]  # rows, then columns


@dataclass(frozen=True)
class Block:
    """The `inner` windows of a plane's blocks cover it exactly once. `outer` adds the margin, clipped to the plane."""

    inner: Window
    outer: Window

    @property
    def inner_of_outer(self) -> Window:
        """`inner`, for indexing an array that holds `outer`."""
        y, x = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(self.inner, self.outer, strict=True))
        return y, x


def blocks(shape: tuple[int, int], side_px: int, margin_px: int) -> Iterator[Block]:
    """The blocks of a plane, in row order."""

    def spans(length: int) -> Iterator[tuple[slice, slice]]:
        for start in range(0, length, side_px):
            stop = min(start + side_px, length)
            yield slice(start, stop), slice(max(start - margin_px, 0), min(stop + margin_px, length))

    for rows, outer_rows in spans(shape[0]):
        for columns, outer_columns in spans(shape[1]):
            yield Block((rows, columns), (outer_rows, outer_columns))
