"""Opening a multiplex image with the reader for its format."""

from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

from trigone.core import limits
from trigone.core.faults import TO_OME_TIFF, FileFault, reading, require_file
from trigone.io.multiplex.image import Multiplex

SUFFIXES = (".czi", ".qptiff", ".tif", ".tiff", ".btf", ".tf8")
_READERS = {(b"ZISRAW",): "czi:CziMultiplex", (b"II*", b"II+", b"MM\0*", b"MM\0+"): "tiff:TiffMultiplex"}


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
    with reading(path.name), ExitStack() as on_failure:
        require_file(path)
        image: Multiplex = on_failure.enter_context(resolve_name(f"{__package__}.{_reader(path)}")(path, mpp, region))
        limits.MULTIPLEX_SIDE.check(max(image.shape))
        limits.CHANNELS.check(len(image.channels))
        on_failure.pop_all()
        return image


def _reader(path: Path) -> str:
    """The reader for the file's first bytes, whatever its name."""
    with path.open("rb") as file:
        start = file.read(8)
    if reader := next((reader for marks, reader in _READERS.items() if start.startswith(marks)), None):
        return reader
    if not start.strip(b"\0"):
        raise FileFault("is empty, or starts with zeros. Copy it again.")
    raise FileFault(f"is neither CZI nor TIFF, and Trigone does not support other multiplex formats. {TO_OME_TIFF}")
