"""Normalising the intensity and size of nuclei for the network, whatever the instrument."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from trigone.core.arrays import Floats

WORKING_DIAMETER_PX = 14.0  # images are resampled so that a typical nucleus is this wide
OFFSET_UNIT_PX = 4.0  # the unit of the network's offsets from a pixel to its nucleus's centre


@dataclass(frozen=True)
class Levels:
    """An image's raw background intensity (`dark`), and how far a typical nucleus lies above it (`span`)."""

    dark: float
    span: float

    @classmethod
    def of(cls, everywhere: Floats, in_nuclei: Floats) -> Self:
        """Estimate the levels from pixels of a lightly smoothed image."""
        dark = float(np.percentile(everywhere, 5))
        span = float(np.median(in_nuclei)) - dark
        if span > 0:
            return cls(dark, span)
        return cls(dark, float(np.ptp(everywhere)) or 1.0)

    def normalise(self, raw: Floats) -> Floats:
        """Rescale so that background is 0 and a typical nucleus is 1. Pixels that were not acquired become 0."""
        light = (raw - np.float32(self.dark)) / np.float32(self.span)
        return np.where(np.isfinite(light), light, np.float32(0))


def compressed(light: Floats) -> Floats:
    """The network's input. The square root keeps dim nuclei in view beside bright ones, and evens out shot noise."""
    return 2 * np.sqrt(np.clip(light, -0.1, 12) + np.float32(0.16)) - np.float32(0.8)


def resampled(image: Floats, shape: tuple[int, int]) -> Floats:
    """Resize an image: by averaging if it shrinks, which reduces noise, and otherwise by interpolation."""
    method = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=method), np.float32)


def mean_filtered(image: Floats) -> Floats:
    """The 3 × 3 mean filter, which is applied before `Levels` are estimated."""
    return np.asarray(cv2.blur(image, (3, 3)), np.float32)


def blurred(image: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), np.float32)
