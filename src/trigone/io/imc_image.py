"""An extracted IMC image as OME-TIFF."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray

from trigone.core import limits
from trigone.core.faults import FileFault, reading
from trigone.io import ome
from trigone.io.tiff_file import open_tiff, require_whole

FORMAT = 1


@dataclass(frozen=True)
class ImcImage:
    """Ion counts (channel, y, x). NaN marks pixels that were never acquired, and every pixel of a dead channel."""

    pixels: NDArray[np.float32]
    channels: tuple[str, ...]  # the markers' names
    mpp: float


def write_imc_image(image: ImcImage, path: Path) -> None:
    pixels = np.ascontiguousarray(image.pixels, np.float32)
    metadata = ome.metadata(pixels, image.channels, image.mpp, {"trigone_imc_format": str(FORMAT)})
    packing = {"compression": "zstd", "compressionargs": {"level": 1}}
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata, **packing)  # type: ignore[arg-type]


def read_imc_image(path: str | Path, channels: tuple[str, ...] | None = None) -> ImcImage:
    """Read what `write_imc_image` wrote: every channel, or only those named, in their order."""
    path = Path(path)
    with reading(path.name, "cannot be read as an extracted IMC image ({})."), open_tiff(path) as tiff:
        if int(ome.key_values(tiff).get("trigone_imc_format", FORMAT)) > FORMAT:
            raise FileFault("was written by a later Trigone. Upgrade Trigone.")
        image = ome.images(tiff)[0]
        names = ome.channel_names(image)
        size = ome.pixel_um(image)
        if size is None:
            raise ValueError("it has no pixel size")
        wanted = tuple(names) if channels is None else channels
        limits.IMC_VALUES.check(len(wanted) * tiff.pages.first.size)
        require_whole([tiff.pages.first])
        pixels = np.empty((len(wanted), *tiff.pages.first.shape), np.float32)
        for plane, name in zip(pixels, wanted, strict=True):
            tiff.pages[names.index(name)].asarray(out=plane)
        return ImcImage(pixels, wanted, size[0])
