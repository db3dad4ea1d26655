"""Reading a thumbnail of a whole slide."""

import numpy as np

from trigone.core.arrays import Mask, Pixels
from trigone.core.progress import Progress, silent
from trigone.io.slides.blocks import Windows, read_salvaging
from trigone.io.slides.slide import Slide


def read_thumbnail(slide: Slide, downsample: int, progress: Progress = silent) -> tuple[Pixels, Mask]:
    """The slide at 1/`downsample`, and which of those pixels are unreadable. Only the result is ever held whole."""
    shape = -(-slide.height_px // downsample), -(-slide.width_px // downsample)
    thumbnail = np.full((*shape, 3), 255, np.uint8)
    missing = np.ones(shape, bool)
    for block in read_salvaging(slide, Windows(downsample, 1, 1), missing.copy(), progress):
        np.copyto(thumbnail[block.place], block.pixels, where=block.ready[..., None])
        missing[block.place] &= ~block.ready
    return thumbnail, missing
