"""A whole slide, small."""

import numpy as np

from trigone.core.arrays import Mask, Pixels
from trigone.core.progress import Progress, silent
from trigone.io.slides.blocks import Windows, read_blocks
from trigone.io.slides.slide import Slide


def read_thumbnail(slide: Slide, downsample: int, progress: Progress = silent) -> tuple[Pixels, Mask]:
    """The slide at 1/`downsample`, and which of those pixels are unreadable. Only the result is ever held whole.

    One damaged chunk of a coarse level would hide millimetres of tissue, so such places are read again from level 0.
    """
    shape = -(-slide.height_px // downsample), -(-slide.width_px // downsample)
    thumbnail, missing = np.full((*shape, 3), 255, np.uint8), np.ones(shape, bool)
    for pyramid in (True, False):
        for block in read_blocks(slide, Windows(downsample, 1, 1), missing.copy(), progress, pyramid=pyramid):
            rows, columns = block.ready.shape
            place = np.s_[block.row : block.row + rows, block.column : block.column + columns]
            np.copyto(thumbnail[place], block.pixels, where=block.ready[..., None])
            missing[place] &= ~block.ready
        if not missing.any():
            break
    return thumbnail, missing
