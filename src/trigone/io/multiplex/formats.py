"""Opening a multiplex image with the reader for its format."""

from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

from trigone.core import limits
from trigone.core.faults import reading, require_file
from trigone.io.multiplex.image import Multiplex

SUFFIXES = (".czi", ".qptiff", ".tif", ".tiff", ".btf", ".tf8")


def open_multiplex(path: str | Path, *, mpp: float | None = None, region: str | None = "") -> Multiplex:
    """Open a multiplex immunofluorescence image. No pixels are read until they are asked for.

    Parameters
    ----------
    path : str or Path
        A CZI, QPTIFF, OME-TIFF, ImageJ TIFF or plain TIFF file.
    mpp : float, optional
        The pixel size in µm. It replaces the size that the file states.
    region : str or None, default ""
        The scene's name, or its number from 1 as text. It is required if the file has several scenes. None opens the
        first scene.

    Returns
    -------
    Multiplex
        The open image, which is a context manager. It has `channels` (their names), `shape` (height and width in
        pixels), `dtype`, `mpp`, `frame` (for `read_shapes`) and `scenes` (empty if the file has only one).
        `read(window, channels, downsample=1)` returns pixels with the axes channel, y and x.

    Examples
    --------
    >>> from trigone import io
    >>> with io.open_multiplex("image.ome.tif") as image:
    ...     pixels = image.read((slice(0, 256), slice(0, 256)), channels=[0, 1])
    >>> pixels.shape
    (2, 256, 256)
    """
    path = Path(path)
    reader = "czi:CziMultiplex" if path.suffix.lower() == ".czi" else "tiff:TiffMultiplex"
    damaged = "is damaged, cut short, or no CZI or TIFF image ({}). Copy it again."
    with reading(path.name, damaged), ExitStack() as on_failure:
        require_file(path)
        image: Multiplex = on_failure.enter_context(resolve_name(f"{__package__}.{reader}")(path, mpp, region))
        limits.MULTIPLEX_SIDE.check(max(image.shape))
        limits.CHANNELS.check(len(image.channels))
        on_failure.pop_all()
        return image
