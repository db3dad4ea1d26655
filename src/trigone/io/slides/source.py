"""What a format's reader provides: a pyramid of levels, each stored as a grid of chunks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np

from trigone.core.arrays import Pixels


class NotThisFormat(Exception):
    """The file may be valid, but it needs another reader."""


@dataclass(frozen=True)
class Level:
    """One resolution of a slide. A chunk is what the format decodes at once: a stored tile or strip."""

    width: int
    height: int
    downsample: float
    chunk_width: int
    chunk_height: int

    @property
    def chunk_grid(self) -> tuple[int, int]:
        """The numbers of rows and columns of chunks."""
        return -(-self.height // self.chunk_height), -(-self.width // self.chunk_width)


class Source(ABC):
    """An open slide file. `read_chunk` may be called from many threads."""

    levels: list[Level]  # finest first
    pixel_um: tuple[float, float] | None = None  # width and height, as the file states them
    profile: bytes | None = None  # ICC
    origin_px: tuple[int, int] = (0, 0)  # the corner of the scanned area
    scenes_px: tuple[tuple[int, int, int, int], ...] = ()  # x, y, width and height of areas that were scanned apart

    @abstractmethod
    def read_chunk(self, level: int, row: int, column: int, shrink: int) -> Pixels:
        """A chunk at 1/`shrink` of its size, which `shrink` divides. At the level's edge it may be cut short."""

    def close(self) -> None:  # noqa: B027 - most readers hold something, but not all
        """Release the file."""


def downsample_of(size: tuple[int, int], full_size: tuple[int, int]) -> float:
    """A level's downsample. Scanners round level sizes, so a whole factor that explains the size is the true one."""
    ratio = max(full_size) / max(size)
    whole = max(round(ratio), 1)
    return whole if all(abs(full / whole - side) <= 1 for side, full in zip(size, full_size, strict=True)) else ratio


def shrunk(pixels: Pixels, shrink: int) -> Pixels:
    """The mean of each square of `shrink` pixels a side."""
    if shrink == 1:
        return pixels
    height, width = pixels.shape[:2]
    padded = cv2.copyMakeBorder(pixels, 0, -height % shrink, 0, -width % shrink, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(padded, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))


def on_white(pixels: Pixels) -> Pixels:
    """RGB or RGBA pixels as RGB. What is transparent was not scanned, and looks like glass."""
    if pixels.shape[2] == 3 or pixels[..., 3].min() == 255:
        return np.ascontiguousarray(pixels[..., :3])
    darkness = (255 - pixels[..., :3]).astype(np.uint16) * pixels[..., 3:]
    return (255 - (darkness + 127) // 255).astype(np.uint8)
