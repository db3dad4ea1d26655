"""Outlined nuclei to learn from, and the brightness and size at which the network sees nuclei."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trigone.cells.levels import Levels, evened
from trigone.core.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Outlined:
    """A nuclear image and its labels: 0 for background, and -1 where nobody looked for nuclei.

    `delimited` is False where nothing but the outlines themselves says where their author looked.
    """

    image: Floats
    labels: Integers
    delimited: bool = True

    @cached_property
    def diameter_px(self) -> float:
        """That of the nucleus under the median nuclear pixel, so that specks do not count."""
        inside = self.labels[self.labels > 0]
        return float(2 * np.sqrt(np.median(np.bincount(inside)[inside]) / np.pi))

    @cached_property
    def light(self) -> Floats:
        """The image with background at 0 and a typical nucleus at 1."""
        smooth = evened(np.nan_to_num(self.image))
        return Levels.of(smooth[np.isfinite(self.image)], smooth[self.labels > 0]).light(self.image)

    @cached_property
    def nuclear_pixels(self) -> Integers:
        """A sample of the (y, x) that lie in nuclei."""
        found = np.argwhere(self.labels > 0)
        return found[:: max(1, len(found) // 5000)].copy()
