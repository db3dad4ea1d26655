"""Opening training images and label masks, which may be PNG or any multiplex format."""

import struct
from collections.abc import Sequence
from pathlib import Path

import imagecodecs
import numpy as np

from trigone.core import limits
from trigone.core.faults import reading
from trigone.io.multiplex import formats
from trigone.io.multiplex.image import Multiplex, channel_names

SUFFIXES = (*formats.SUFFIXES, ".png")


class _Png(Multiplex):
    """A PNG file. If its red, green and blue are equal, it has one channel."""

    def __init__(self, path: Path, mpp: float | None) -> None:
        super().__init__(path, mpp)
        with path.open("rb") as stream:
            kind, width, height = struct.unpack(">12x4sII", stream.read(24))
        if kind == b"IHDR":
            limits.PICTURE.check(width * height)
        planes = np.atleast_3d(imagecodecs.png_decode(path.read_bytes())).transpose(2, 0, 1)
        self.is_colour = len(planes) > 2 and bool((planes[1:3] != planes[0]).any())
        self._planes = planes[: 3 if self.is_colour else 1]
        self.channels = channel_names(["red", "green", "blue"], len(self._planes))
        self.shape = planes.shape[1:]
        self.dtype = planes.dtype
        self.scenes = []

    def _levels(self, channel: int) -> Sequence[int]:
        return [1]

    def _read(self, channel: int, level: int, top: int, left: int, height: int, width: int) -> np.ndarray:
        return self._planes[channel, top : top + height, left : left + width]

    def close(self) -> None:
        """The file was read whole."""


def open_planes(path: Path, *, mpp: float | None = None) -> Multiplex:
    """`open_multiplex`, or a PNG of 8 or 16 bits."""
    if path.suffix.lower() != ".png":
        return formats.open_multiplex(path, mpp=mpp)
    with reading(path.name, "is damaged, cut short or no PNG ({}). Copy it again."):
        return _Png(path, mpp)
