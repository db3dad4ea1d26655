"""The brightness and size at which the network sees nuclei, whatever the instrument."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from trigone.core.arrays import Floats

WORKING_DIAMETER_PX = 14.0  # images are resampled so that a typical nucleus is this wide
OFFSET_UNIT_PX = 4.0  # of the network's maps of the way to a nucleus's centre


@dataclass(frozen=True)
class Levels:
    """An image's raw value of background, and how far a typical nucleus lies above it."""

    dark: float
    span: float

    @classmethod
    def of(cls, everywhere: Floats, in_nuclei: Floats) -> Self:
        """From samples of a lightly smoothed image."""
        dark = float(np.percentile(everywhere, 5))
        span = float(np.median(in_nuclei)) - dark
        return cls(dark, span if span > 0 else float(np.ptp(everywhere)) or 1.0)

    def light(self, raw: Floats) -> Floats:
        """Background at 0 and a typical nucleus at 1. What was not acquired is background."""
        light = (raw - np.float32(self.dark)) / np.float32(self.span)
        return np.where(np.isfinite(light), light, np.float32(0))


def compressed(light: Floats) -> Floats:
    """The network's input. The square root keeps dim nuclei in view beside bright ones, and evens out shot noise."""
    return 2 * np.sqrt(np.clip(light, -0.1, 12) + np.float32(0.16)) - np.float32(0.8)


def resampled(image: Floats, shape: tuple[int, int]) -> Floats:
    """Averaged where it shrinks, so that noise falls, and interpolated where it grows."""
    method = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=method), np.float32)


def evened(image: Floats) -> Floats:
    """The mean of each 3 × 3 pixels, which `Levels` are taken from."""
    return np.asarray(cv2.blur(image, (3, 3)), np.float32)


def blurred(image: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), np.float32)
