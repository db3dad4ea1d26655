"""The overlapping patches of an IMC image that IMC-GA-MIL takes. Patches are cut on demand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from trigone.core.errors import InputError
from trigone.core.text import quoted

_PERCENTILE = 99.9
_MIN_TISSUE = 0.3
_SAMPLE = 16_384  # pixels sampled from each image to estimate the cohort's percentiles


@dataclass(frozen=True)
class Cutting:
    """The geometry of patches, which are `patch_px` wide, overlap by half and are downsampled by `shrink`."""

    patch_px: int
    shrink: int

    @property
    def side(self) -> int:
        return self.patch_px // self.shrink


@dataclass(frozen=True)
class Core:
    """One IMC image, before the scaling that is learned from the training patients."""

    pixels: np.ndarray  # y, x, channel; 0 where nothing was acquired
    dead: np.ndarray  # for each channel, whether all of its pixels are missing
    corners: np.ndarray  # (row, column) of each patch that has enough tissue
    mpp: float  # of the image as it was acquired
    sample: np.ndarray  # pixel, channel
    sparse_tops: np.ndarray  # each channel's percentile among the pixels above 0, or NaN

    @classmethod
    def of(cls, name: str, image: Any, channels: Sequence[str], cutting: Cutting) -> Self:
        if absent := [channel for channel in channels if channel not in image.channels]:
            raise InputError(f"{name} has no channel {quoted(absent, last='or')}, which the model takes.")
        planes = [_shrunk(image.pixels[image.channels.index(channel)], cutting.shrink) for channel in channels]
        values = np.stack(planes, axis=-1)
        missing = np.isnan(values)
        values = np.where(missing, 0, values.clip(0, 65_000))
        acquired = ~missing.all(-1)
        flat = values[acquired]
        sample = flat[np.random.default_rng(0).permutation(len(flat))[:_SAMPLE]]
        tops = [np.percentile(each[each > 0], _PERCENTILE) if each.any() else np.nan for each in flat.T]
        padding = [(0, max(cutting.side - length, 0)) for length in values.shape[:2]]
        values = np.pad(values, [*padding, (0, 0)])
        corners = _corners(values.sum(-1), cutting)
        return cls(values.astype(np.float16), missing.all((0, 1)), corners, image.mpp, sample, np.array(tops))

    def cut(self, patches: Sequence[int] | np.ndarray, side: int) -> np.ndarray:
        """Return the patches, with axes patch, y, x, channel. A missing channel is NaN."""
        cut = np.stack([self.pixels[y : y + side, x : x + side] for y, x in self.corners[patches]])
        cut[..., self.dead] = np.nan
        return cut


def _shrunk(plane: np.ndarray, shrink: int) -> np.ndarray:
    if shrink == 1:
        return plane
    plane = np.pad(plane, [(0, -length % shrink) for length in plane.shape], mode="edge")
    return cv2.resize(plane, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)


def _corners(counts: np.ndarray, cutting: Cutting) -> np.ndarray:
    """Return the top left corners of the patches that have enough tissue.

    A pixel is tissue if the smoothed sum of all channels exceeds a tenth of its 90th percentile in the image. If no
    patch has 30% tissue, the patch with the most tissue is kept.
    """
    smooth = cv2.GaussianBlur(counts, (0, 0), 4 / cutting.shrink)
    side = cutting.side
    tissue = smooth > 0.1 * np.percentile(smooth, 90)
    tissue_fractions = np.lib.stride_tricks.sliding_window_view(tissue, (side, side))[:: side // 2, :: side // 2].mean(
        (2, 3)
    )
    enough = tissue_fractions >= _MIN_TISSUE
    enough.flat[tissue_fractions.argmax()] = True
    return np.argwhere(enough) * (side // 2)


def scaling(cores: Sequence[Core]) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's 99.9th percentile in the training images, and its mean after scaling.

    If that percentile is 0, it is taken among the pixels above 0 instead.
    """
    tops, means = [], []
    for channel in range(len(cores[0].dead)):
        alive = [core for core in cores if not core.dead[channel]]
        values = np.concatenate([np.zeros(1), *(core.sample[:, channel] for core in alive)])
        sparse = [core.sparse_tops[channel] for core in alive if core.sparse_tops[channel] > 0] or [np.inf]
        tops.append(np.percentile(values, _PERCENTILE) or np.median(sparse))
        means.append(np.minimum(values / tops[-1], 1).mean())
    return np.array(tops, np.float32), np.array(means, np.float32)
