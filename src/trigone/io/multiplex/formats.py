"""Which reader opens which multiplex image."""

import logging
from pathlib import Path
from pkgutil import resolve_name

from trigone.core.errors import ImageError, cause
from trigone.io.multiplex.image import LARGEST_SIDE_PX, Multiplex

SUFFIXES = (".czi", ".qptiff", ".tif", ".tiff", ".btf", ".tf8")

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what matters in a damaged file becomes an error


def open_multiplex(path: str | Path, *, mpp: float | None = None, region: str | None = "") -> Multiplex:
    """Open a CZI, QPTIFF, OME-TIFF or plain TIFF, as a context manager.

    `mpp` (µm a pixel) replaces the pixel size that the file states. A file of several scenes needs `region`, a scene's
    name or its number from 1; None opens the first, whose `scenes` lists them all.
    """
    if not (path := Path(path)).is_file():
        raise ImageError(f"{path.name} is missing, or is not a file. Correct its path.")
    reader = "czi:CziMultiplex" if path.suffix.lower() == ".czi" else "tiff:TiffMultiplex"
    try:
        image: Multiplex = resolve_name(f"{__package__}.{reader}")(path, mpp, region)
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise ImageError(
            f"{path.name} is damaged, cut short, or no CZI or TIFF image ({cause(error)}). Copy it again."
        ) from error
    if max(image.shape) > LARGEST_SIDE_PX:
        image.close()
        raise ImageError(f"{path.name} is {max(image.shape):,} px across, and the limit is {LARGEST_SIDE_PX:,}.")
    return image
