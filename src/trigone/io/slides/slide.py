"""An open slide whose pixel size is known and plausible."""

from pathlib import Path
from typing import Self

from trigone.core import limits
from trigone.core.faults import FileFault
from trigone.core.tissue_map import PixelFrame
from trigone.io.slides.picture import ToSrgb
from trigone.io.slides.source import Source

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
        for level in source.levels:
            if not min(self.width_px, self.height_px, level.chunk_width, level.chunk_height, level.downsample) > 0:
                raise FileFault("is damaged: it, or its tiles, have no size. Copy it again.")
            limits.SLIDE_SIDE.check(max(level.width, level.height))
            limits.SLIDE_PIECE.check(level.chunk_width * level.chunk_height)
        limits.SLIDE_LENGTH.check(max(self.width_px, self.height_px) * self.mpp / 1000)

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
