"""An IMC image as the overlapping patches that IMC-GA-MIL takes. They are cut when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from trigone.core.errors import InputError
from trigone.core.text import quoted

_PERCENTILE = 99.9
_LEAST_TISSUE = 0.3
_SAMPLE = 16_384  # of an image's pixels, for the cohort's percentile


@dataclass(frozen=True)
class Cutting:
    """Patches of `patch_px` pixels overlap by half, and are seen with `shrink` pixels a side averaged into one."""

    patch_px: int
    shrink: int

    @property
    def side(self) -> int:
        return self.patch_px // self.shrink


@dataclass(frozen=True)
class Core:
    """One image, before anything that the training patients fix."""

    pixels: np.ndarray  # y, x, channel; 0 where nothing was acquired
    dead: np.ndarray  # by channel
    corners: np.ndarray  # (row, column) of each patch that has enough tissue
    mpp: float  # of the image as it was acquired
    sample: np.ndarray  # pixel, channel
    sparse_tops: np.ndarray  # each channel's percentile among the pixels above 0, or NaN

    @classmethod
    def of(cls, name: str, image: Any, channels: Sequence[str], cutting: Cutting) -> Self:
        if absent := [channel for channel in channels if channel not in image.channels]:
            raise InputError(f"{name} has no channel {quoted(absent, last='or')}, which the model takes.")
        planes = [_shrunk(image.pixels[image.channels.index(channel)], cutting.shrink) for channel in channels]
        missing = np.isnan(values := np.stack(planes, axis=-1))
        values, acquired = np.where(missing, 0, values.clip(0, 65_000)), ~missing.all(-1)
        flat = values[acquired]
        sample = flat[np.random.default_rng(0).permutation(len(flat))[:_SAMPLE]]
        tops = [np.percentile(each[each > 0], _PERCENTILE) if each.any() else np.nan for each in flat.T]
        room = [(0, max(cutting.side - length, 0)) for length in values.shape[:2]]
        values = np.pad(values, [*room, (0, 0)])
        corners = _corners(values.sum(-1), cutting)
        return cls(values.astype(np.float16), missing.all((0, 1)), corners, image.mpp, sample, np.array(tops))

    def cut(self, patches: Sequence[int] | np.ndarray, side: int) -> np.ndarray:
        """With axes patch, y, x, channel. A dead channel is NaN."""
        cut = np.stack([self.pixels[y : y + side, x : x + side] for y, x in self.corners[patches]])
        cut[..., self.dead] = np.nan
        return cut


def _shrunk(plane: np.ndarray, shrink: int) -> np.ndarray:
    if shrink == 1:
        return plane
    plane = np.pad(plane, [(0, -length % shrink) for length in plane.shape], mode="edge")
    return cv2.resize(plane, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)


def _corners(counts: np.ndarray, cutting: Cutting) -> np.ndarray:
    """Tissue is where the smoothed counts of all channels pass a tenth of the image's 90th percentile.

    An image with no patch of 30% tissue keeps its best one.
    """
    smooth, side = cv2.GaussianBlur(counts, (0, 0), 4 / cutting.shrink), cutting.side
    tissue = smooth > 0.1 * np.percentile(smooth, 90)
    shares = np.lib.stride_tricks.sliding_window_view(tissue, (side, side))[:: side // 2, :: side // 2].mean((2, 3))
    enough = shares >= _LEAST_TISSUE
    enough.flat[shares.argmax()] = True
    return np.argwhere(enough) * (side // 2)


def scaling(cores: Sequence[Core]) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's 99.9th percentile in the training images (above 0, where that is 0), and its mean once scaled."""
    tops, means = [], []
    for channel in range(len(cores[0].dead)):
        alive = [core for core in cores if not core.dead[channel]]
        values = np.concatenate([np.zeros(1), *(core.sample[:, channel] for core in alive)])
        sparse = [top for core in alive if (top := core.sparse_tops[channel]) > 0] or [np.inf]
        tops.append(np.percentile(values, _PERCENTILE) or np.median(sparse))
        means.append(np.minimum(values / tops[-1], 1).mean())
    return np.array(tops, np.float32), np.array(means, np.float32)
