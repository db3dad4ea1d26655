"""An overlay as a TIFF of floats, with its name and place as JSON in the description."""

from pathlib import Path

import numpy as np
import tifffile

from trigone.core.overlay import Overlay


def write_overlay(overlay: Overlay, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    about = {"format": 1, "name": overlay.name, "pixel_um": overlay.pixel_um, "origin_um": list(overlay.origin_um)}
    values = overlay.values.astype(np.float32)
    tifffile.imwrite(path, values, photometric="minisblack", compression="zlib", metadata=about)


def read_overlay(path: Path) -> Overlay:
    with tifffile.TiffFile(path) as tiff:
        (about,) = tiff.shaped_metadata or ()
        return Overlay(about["name"], tiff.asarray(), about["pixel_um"], tuple(about["origin_um"]))
