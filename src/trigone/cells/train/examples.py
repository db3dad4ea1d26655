"""A training example: a nuclear image with its outlined nuclei."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trigone.cells.levels import Levels, mean_filtered
from trigone.core.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Outlined:
    """A nuclear image and its labels, which are 0 for background and -1 for unannotated areas.

    `delimited` is False if the annotated area was not given, and had to be inferred from the outlines.
    """

    image: Floats
    labels: Integers
    delimited: bool = True

    @cached_property
    def diameter_px(self) -> float:
        """The median nuclear diameter, weighted by area so that specks do not count."""
        inside = self.labels[self.labels > 0]
        return float(2 * np.sqrt(np.median(np.bincount(inside)[inside]) / np.pi))

    @cached_property
    def light(self) -> Floats:
        """The image with background at 0 and a typical nucleus at 1."""
        smooth = mean_filtered(np.nan_to_num(self.image))
        return Levels.of(smooth[np.isfinite(self.image)], smooth[self.labels > 0]).normalise(self.image)

    @cached_property
    def nuclear_pixels(self) -> Integers:
        """A sample of the (y, x) that lie in nuclei."""
        found = np.argwhere(self.labels > 0)
        return found[:: max(1, len(found) // 5000)].copy()
