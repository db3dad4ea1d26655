"""One square of a slide, anywhere and at any scale."""

import numpy as np

from trigone.core.arrays import Pixels
from trigone.io.slides.blocks import Windows, read_salvaging
from trigone.io.slides.slide import Slide


def read_square(slide: Slide, x_um: float, y_um: float, side_um: float, size_px: int) -> Pixels:
    """The square with this top left corner. What lies beyond the slide, or cannot be decoded, is white."""
    windows = Windows(max(1, round(side_um / slide.mpp)), size_px, size_px, (x_um / slide.mpp, y_um / slide.mpp))
    *_, best = read_salvaging(slide, windows, np.ones((1, 1), bool))
    return best.pixels
