"""An open slide whose pixel size is known and plausible."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from trigone.core import limits
from trigone.core.errors import ImageError, cause
from trigone.core.faults import FileFault, is_lack_of_support, unsupported
from trigone.core.tissue_map import PixelFrame
from trigone.io.slides.picture import ToSrgb
from trigone.io.slides.source import Source

if TYPE_CHECKING:
    import shapely

FINEST_MPP, COARSEST_MPP = 0.05, 10.0

_GIVE_MPP = "Give the true size in µm with --mpp, or in the mpp column of images.csv (about 0.25 at 40x, 0.5 at 20x)."


class Slide:
    """An open slide. `width_px`, `height_px` and `mpp` (µm per pixel) describe level 0, the full resolution."""

    def __init__(self, path: Path, source: Source, mpp: float | None) -> None:
        self.path, self.source = path, source
        self.width_px, self.height_px = source.levels[0].width, source.levels[0].height
        self.mpp = checked_mpp(source.pixel_um, mpp)
        self.frame = PixelFrame(self.mpp, (self.width_px, self.height_px), source.origin_px)
        self.to_srgb = ToSrgb(source.profile)
        self.damaged_chunks: set[tuple[int, int, int]] = set()  # level, row and column of those that failed so far
        self._unsupported = ""  # what a decoder said that it does not support
        for level in source.levels:
            if not min(self.width_px, self.height_px, level.chunk_width, level.chunk_height, level.downsample) > 0:
                raise FileFault("is damaged: it, or its tiles, have no size. Copy it again.")
            limits.SLIDE_SIDE.check(max(level.width, level.height))
            limits.SLIDE_PIECE.check(level.chunk_width * level.chunk_height)
        limits.SLIDE_LENGTH.check(max(self.width_px, self.height_px) * self.mpp / 1000)

    def note_failure(self, chunk: tuple[int, int, int], error: Exception) -> None:
        """Record that a chunk could not be decoded."""
        self.damaged_chunks.add(chunk)
        if is_lack_of_support(error):
            self._unsupported = cause(error)

    def undecodable(self, part: str) -> ImageError:
        """The error for a slide of which none of a `part`, such as "its tissue", could be decoded."""
        if self._unsupported:
            return ImageError(f"{self.path.name} {unsupported(f'an encoding ({self._unsupported})')}")
        return ImageError(f"{self.path.name} is damaged: none of {part} can be decoded. Copy it again.")

    def require_one_origin(self, outlines: Path, areas: Sequence["shapely.Geometry"]) -> None:
        """Refuse outlines that may count their pixels from a scene's corner, as QuPath's do, and not the slide's."""
        if not areas:
            return
        right, bottom = np.max([area.bounds[2:] for area in areas], axis=0) / self.mpp
        scenes = self.source.scenes_px
        if any((x or y) and right <= 1.1 * width and bottom <= 1.1 * height for x, y, width, height in scenes):
            raise ImageError(
                f"{self.path.name} holds {len(scenes)} scenes, and {outlines.name} does not say which it was drawn on. "
                "Save each scene as a file of its own in ZEN; a patient's images are pooled."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.source.close()


def checked_mpp(stated_um: tuple[float, float] | None, given: float | None) -> float:
    """The pixel size in µm: the `given` one, or else the mean of the width and height that the file states."""
    if given is not None:
        width_um = height_um = given
    elif stated_um is not None:
        width_um, height_um = stated_um
    else:
        raise FileFault(f"does not state its pixel size. {_GIVE_MPP}")
    if not FINEST_MPP <= width_um <= COARSEST_MPP:
        verb = "states" if given is None else "was given"
        raise FileFault(
            f"{verb} a pixel size of {width_um:.4g} µm, but scans lie between {FINEST_MPP} and {COARSEST_MPP:g} µm. "
            + _GIVE_MPP
        )
    if not abs(height_um / width_um - 1) <= 0.02:
        raise FileFault(f"states pixels of {width_um:.4g} by {height_um:.4g} µm, which are not square. {_GIVE_MPP}")
    return (width_um + height_um) / 2
