"""An open multiplex image, whatever its format."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from trigone.core.blocks import Window
from trigone.core.faults import FileFault, reading
from trigone.core.text import quoted
from trigone.core.tissue_map import PixelFrame
from trigone.io.slides.slide import checked_mpp

_PIECE_PX = 2048  # of a finer level, read at once on the way to a coarser one


class Multiplex(ABC):
    """One scene of a file. `read` may be called from many threads."""

    channels: list[str]
    shape: tuple[int, int]  # height and width
    dtype: np.dtype
    scenes: list[str]  # of the whole file; empty if it has just one
    pixel_um: tuple[float, float] | None = None  # width and height, as the file states them
    is_colour: bool = False  # red, green and blue, as a photograph is

    def __init__(self, path: Path, mpp: float | None) -> None:
        self.path = path
        self._mpp = mpp
        self._corner = (0, 0)

    @property
    def mpp(self) -> float:
        """The pixel size in µm. It is never guessed: without a plausible one, asking raises an `ImageError`."""
        with reading(self.path.name):
            return checked_mpp(self.pixel_um, self._mpp)

    @property
    def frame(self) -> PixelFrame:
        """The frame that converts QuPath's pixels to this image's micrometres."""
        return PixelFrame(self.mpp, self.shape[::-1], (-self._corner[1], -self._corner[0]))

    def crop(self, window: Window) -> None:
        """Make `window` the whole image from now on."""
        rows, columns = (range(size)[part] for size, part in zip(self.shape, window, strict=True))
        self._corner = self._corner[0] + rows.start, self._corner[1] + columns.start
        self.shape = len(rows), len(columns)

    def read(self, window: Window, channels: Sequence[int], downsample: int = 1) -> np.ndarray:
        """Pixels with axes channel, y, x. `window` is in full-size pixels, and is clipped to the image.

        With `downsample`, a power of two, each side is divided by it and rounded up. What was not scanned is 0.
        """
        rows, columns = (range(size)[part] for size, part in zip(self.shape, window, strict=True))
        top, left = rows.start + self._corner[0], columns.start + self._corner[1]
        pixels = np.zeros((len(channels), -(-len(rows) // downsample), -(-len(columns) // downsample)), self.dtype)
        with reading(self.path.name):
            for plane, channel in zip(pixels, channels, strict=True):
                self._fill(plane, channel, top, left, downsample)
        return np.nan_to_num(pixels, copy=False, posinf=0, neginf=0) if self.dtype.kind == "f" else pixels

    def _fill(self, plane: np.ndarray, channel: int, top: int, left: int, downsample: int) -> None:
        stored = max(level for level in self._levels(channel) if level <= downsample)
        shrink = downsample // stored
        side = max(_PIECE_PX // shrink, 1) if shrink > 1 else max(*plane.shape, 1)
        for y in range(0, plane.shape[0], side):
            for x in range(0, plane.shape[1], side):
                part = plane[y : y + side, x : x + side]
                corner = top // stored + y * shrink, left // stored + x * shrink
                piece = self._read(channel, stored, *corner, part.shape[0] * shrink, part.shape[1] * shrink)
                part[:] = shrunk(piece, part.shape, shrink)

    @abstractmethod
    def _levels(self, channel: int) -> Sequence[int]:
        """The downsampling factors at which the channel is stored. They are powers of two, and include 1."""

    @abstractmethod
    def _read(self, channel: int, level: int, top: int, left: int, height: int, width: int) -> np.ndarray:
        """A rectangle in the pixels of one of `_levels`. It is cut short at the level's edge."""

    @abstractmethod
    def close(self) -> None:
        """Release the file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def shrunk(piece: np.ndarray, shape: Sequence[int], shrink: int) -> np.ndarray:
    """The mean of each square of `shrink` pixels a side, with the edge repeated where the piece falls short."""
    lacking = [(0, side * shrink - got) for side, got in zip(shape, piece.shape, strict=True)]
    if any(after for _, after in lacking):
        piece = np.pad(piece, lacking, "edge" if piece.size else "constant")
    if shrink == 1:
        return piece
    means = cv2.resize(piece.astype(np.float32), (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
    return means if piece.dtype.kind == "f" else means.round()


def channel_names(names: Sequence[str], count: int) -> list[str]:
    """A unique name for each of `count` channels. If `names` has another length, it is stale and is ignored."""
    given = [name.strip() for name in names] if len(names) == count else [""] * count
    seen: Counter[str] = Counter()
    taken = set(given)
    unique = []
    for place, name in enumerate(given, 1):
        seen[name] += 1
        if not name or seen[name] > 1:
            name = f"{name} #{seen[name]}" if name else f"Channel {place}"
            while name in taken:  # another channel may be called just that
                name += f" #{place}"
            taken.add(name)
        unique.append(name)
    return unique


def scene_names(names: Sequence[str]) -> list[str]:
    """The scenes' own names if those tell them apart, or else their numbers from 1. One scene needs none."""
    if len(names) < 2:
        return []
    return list(names) if all(names) and len(set(names)) == len(names) else [str(n + 1) for n in range(len(names))]


def choose_scene(scenes: Sequence[str], region: str | None) -> int:
    """The index of the scene that `region` names or numbers from 1. None chooses the first."""
    if region is None or not (region or scenes):
        return 0
    for names in (list(scenes), [str(place + 1) for place in range(max(len(scenes), 1))]):
        if region in names:
            return names.index(region)
    if not scenes:
        raise FileFault(f'has one scene, so no "{region}". Clear its region, or give the outline of it.')
    fault = f'has no scene "{region}"' if region else f"holds {len(scenes)} scenes"
    raise FileFault(f"{fault}. In the region column of images.csv, name {quoted(scenes, last='or')}.")
