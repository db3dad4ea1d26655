"""The base class of the image under the overlays, which is served as a pyramid of tiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import simplejpeg

from trigone.core.arrays import Pixels
from trigone.core.tissue_map import PixelFrame

TILE_PX = 512


class ChannelDisplay(NamedTuple):
    """A channel as shown: black at `low`, and its full colour at `high`."""

    channel: int
    colour: tuple[int, ...]
    low: float
    high: float


class Picture:
    """A blank background, for results without pixels. `frame` is the pixel frame of the outlines in `edits/`."""

    tile_px, plain = TILE_PX, True
    channels: Sequence[str] = ()

    def __init__(
        self, frame: PixelFrame, size_px: Sequence[int], mpp: float, origin_um: Sequence[float], *, dark: bool
    ) -> None:
        self.frame, self.size_px, self.mpp, self.origin_um, self.dark = frame, size_px, mpp, origin_um, dark
        self.key = object()  # stands in for the picture in the pixel cache, which must not keep the file open

    def has(self, downsample: int, column: int, row: int) -> bool:
        is_level = downsample > 0 and downsample.bit_count() == 1 and downsample <= 2 * max(self.size_px)
        side = self.tile_px * downsample
        return is_level and 0 <= column * side < self.size_px[0] and 0 <= row * side < self.size_px[1]

    def window(self, downsample: int, column: int, row: int) -> tuple[slice, slice]:
        """A tile's rows and columns at full size."""
        side, (width, height) = self.tile_px * downsample, self.size_px
        return slice(row * side, min((row + 1) * side, height)), slice(column * side, min((column + 1) * side, width))

    def shape(self, downsample: int, column: int, row: int) -> tuple[int, int]:
        height, width = (-((side.start - side.stop) // downsample) for side in self.window(downsample, column, row))
        return height, width

    def tile(self, downsample: int, column: int, row: int, inks: Sequence[ChannelDisplay] = ()) -> Pixels:
        return np.full((*self.shape(downsample, column, row), 3), 0 if self.dark else 255, np.uint8)

    def jpeg(self, downsample: int, column: int, row: int, inks: Sequence[ChannelDisplay] = ()) -> bytes:
        """Fluorescence keeps its colours at full resolution, as one bright pixel can matter."""
        pixels = np.ascontiguousarray(self.tile(downsample, column, row, inks))
        return simplejpeg.encode_jpeg(pixels, 88, colorsubsampling="444" if self.dark else "420", fastdct=True)
