"""Reading patches of a slide as pictures. Nothing here imports torch."""

import numpy as np

from trigone.core.arrays import Floats, Pixels
from trigone.core.threads import cores, map_ahead
from trigone.he.steps.job import SlideJob
from trigone.io.slides.formats import open_slide
from trigone.io.slides.square import read_square


def read_patches(job: SlideJob, xy_um: Floats, patch_um: float, size_px: int) -> Pixels:
    """The patches whose top left corners are `xy_um`, in the slide's own colours: (n, size_px, size_px, 3)."""
    with open_slide(job.path, mpp=job.mpp) as slide:
        patches = map_ahead(lambda xy: read_square(slide, xy[0], xy[1], patch_um, size_px), xy_um, cores(), 2 * cores())
        return np.array(list(patches), np.uint8).reshape(-1, size_px, size_px, 3)
