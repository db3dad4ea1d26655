"""Values to draw over an image, such as a network's saliency or attention."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trigone.core.arrays import Floats

_MOST_PX = 2048


@dataclass(frozen=True)
class Overlay:
    """`values` lie between 0 and 1, and are NaN where the model did not look.

    `origin_um` is (x, y) of the top left corner of the first value, from the image's origin.
    """

    name: str
    values: Floats
    pixel_um: float
    origin_um: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of_squares(cls, name: str, xy_um: Floats, side_um: float, values: Floats) -> Self:
        """From squares with top left corners `xy_um`, averaged where they overlap. The highest value becomes 1."""
        origin = xy_um.min(axis=0)
        pixel_um = max(side_um / 4, float((xy_um.max(axis=0) - origin + side_um).max()) / _MOST_PX)
        corners, side = np.rint((xy_um - origin) / pixel_um).astype(int), max(round(side_um / pixel_um), 1)
        total, count = np.zeros((2, *(corners.max(axis=0)[::-1] + side)), np.float32)
        for (x, y), value in zip(corners, values / (values.max() or 1), strict=True):
            total[y : y + side, x : x + side] += value
            count[y : y + side, x : x + side] += 1
        return cls(name, total / np.where(count, count, np.nan), pixel_um, (float(origin[0]), float(origin[1])))
