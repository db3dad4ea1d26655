"""An extracted IMC image as OME-TIFF."""

import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
import xxhash
from numpy.typing import NDArray

from trigone.core.errors import ImageError, cause
from trigone.io import ome

FORMAT = 1


@dataclass(frozen=True)
class ImcImage:
    """Ion counts (channel, y, x). NaN marks pixels that were never acquired, and every pixel of a dead channel."""

    pixels: NDArray[np.float32]
    channels: tuple[str, ...]  # the markers' names
    mpp: float


def write_imc_image(image: ImcImage, path: Path) -> None:
    pixels = np.ascontiguousarray(image.pixels, np.float32)
    metadata = {
        "axes": "CYX",
        "UUID": f"urn:uuid:{uuid.UUID(bytes=xxhash.xxh3_128_digest(pixels.data))}",  # equal images are equal files
        "PhysicalSizeX": image.mpp,
        "PhysicalSizeY": image.mpp,
        "Channel": {"Name": list(image.channels)},
        "MapAnnotation": {"trigone_imc_format": str(FORMAT)},
    }
    packing = {"compression": "zstd", "compressionargs": {"level": 1}}
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata, **packing)  # type: ignore[arg-type]


def read_imc_image(path: str | Path, channels: tuple[str, ...] | None = None) -> ImcImage:
    """Read what `write_imc_image` wrote: every channel, or only those named, in their order."""
    try:
        with tifffile.TiffFile(path) as tiff:
            if int(ome.key_values(tiff).get("trigone_imc_format", FORMAT)) > FORMAT:
                raise ValueError("a later Trigone wrote it")
            image = ome.images(tiff)[0]
            names, size = ome.channel_names(image), ome.pixel_um(image)
            if size is None:
                raise ValueError("it has no pixel size")
            wanted = tuple(names) if channels is None else channels
            pixels = np.empty((len(wanted), *tiff.pages.first.shape), np.float32)
            for plane, name in zip(pixels, wanted, strict=True):
                tiff.pages[names.index(name)].asarray(out=plane)
            return ImcImage(pixels, wanted, size[0])
    except (OSError, ValueError, IndexError, SyntaxError, RuntimeError) as error:
        raise ImageError(f"{Path(path).name} cannot be read as an extracted IMC image ({cause(error)}).") from error
