"""Multichannel TIFFs and masks, as steinbock, MCD Viewer and other programs write them."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from trigone.core import limits
from trigone.core.arrays import Integers
from trigone.core.errors import ImageError
from trigone.core.faults import reading, unsupported
from trigone.io import ome
from trigone.io.imc.acquisition import Acquisition, Planes, check_size
from trigone.io.imc.plane_names import plane_names
from trigone.io.slides.formats import slide_stem
from trigone.io.tiff_file import open_tiff, read_series

TIFF_SUFFIXES = (".tif", ".tiff")
_OTHER_MASKS = (".png", ".jpg", ".npy", ".npz", ".mat", ".h5", ".geojson", ".json", ".gz", ".zip")
_METALS = "Y|Ru|Rh|Pd|Ag|Cd|In|Te|I|Xe|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Au|Pb|Bi"
_MASS = r"(?:89|9\d|[12]\d\d)"
METAL_TAG = re.compile(rf"(?<![A-Za-z\d])(?:({_METALS})\(?({_MASS})\)?|({_MASS})({_METALS}))(?:Di)?(?![A-Za-z\d])")
_INSTRUMENT_NAME = re.compile(r"(.*?) ?\(([A-Za-z]+\d+)Di\)")  # such as "CD3(Er170Di)" and "80ArAr(ArAr80Di)"


def metal_in(text: str) -> str:
    """The metal tag that a channel's name holds, spelled as "Ir191"; or ""."""
    found = METAL_TAG.search(text)
    return f"{found[1] or found[4]}{found[2] or found[3]}" if found else ""


def stack_acquisition(path: Path) -> Acquisition:
    """A TIFF whose planes are channels. Each is named by its metal where the file gives one."""
    with open_tiff(path) as tiff:
        shape = _plane_shape(tiff)
        stack = tiff.series if _is_series_of_planes(tiff) else tiff.series[:1]
        names = plane_names(tiff, [page for series in stack for page in series.pages if page is not None], shape[0])
        fluors, size = [], None
        images = ome.images(tiff) if tiff.is_ome else []
        if images:
            size = ome.pixel_um(images[0])
            fluors = [channel.get("Fluor", "") for channel in images[0].iterfind("{*}Channel")]
    if len(fluors) != shape[0]:
        fluors = [""] * shape[0]
    channels, labels = zip(*map(_channel_and_label, names, fluors), strict=True)
    mpp = size[0] if size else None
    read = partial(_read, path)
    return Acquisition(slide_stem(path), path.name, channels, labels, mpp, read, pixels=shape[1] * shape[2])


def _channel_and_label(name: str, fluor: str) -> tuple[str, str]:
    """A plane's metal, or else its name; and its marker's label. OME-XML may have either in `Name` or in `Fluor`."""
    if found := _INSTRUMENT_NAME.fullmatch(name):
        return found[2], found[1]
    metal = metal_in(name) or metal_in(fluor)
    return metal or name, fluor if fluor and name == metal else name


def _plane_shape(tiff: tifffile.TiffFile) -> tuple[int, int, int]:
    series = tiff.series[0]
    sizes = dict(zip(series.axes, series.shape, strict=True))
    others = [size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YX" and size > 1]
    if len(others) > 1:
        raise unsupported(f"the axes {series.axes}", "Save it with one plane for each channel, and no other axis.")
    channels = len(tiff.series) if _is_series_of_planes(tiff) else max(others, default=1)
    limits.CHANNELS.check(channels)
    return channels, sizes["Y"], sizes["X"]


def _is_series_of_planes(tiff: tifffile.TiffFile) -> bool:
    """Whether each channel was written by itself."""
    return all(series.ndim == 2 and series.shape == tiff.series[0].shape for series in tiff.series)


def _read(path: Path) -> Planes:
    with open_tiff(path) as tiff:
        shape = _plane_shape(tiff)
        series = tiff.series
        check_size(shape[0], shape[1] * shape[2])
        pixels = np.stack([*map(read_series, series)]) if _is_series_of_planes(tiff) else read_series(series[0])
        if series[0].axes.endswith("S"):
            pixels = np.moveaxis(pixels, -1, 0)
    return np.ascontiguousarray(pixels.reshape(shape), np.float32)


def read_mask(path: Path) -> Integers:
    """A label image (y, x), with 0 for background."""
    if path.suffix.lower() in _OTHER_MASKS:
        raise ImageError(
            f"The mask {path.name} is not a TIFF, and IMC supports no other kind. Save the labels as a TIFF, or give "
            "QuPath's outlines in the annotations column."
        )
    with reading(f"The mask {path.name}", "cannot be read as a TIFF ({}). Copy it again."), open_tiff(path) as tiff:
        limits.MASK.check(tiff.series[0].size)
        labels = read_series(tiff.series[0])
    labels = labels.squeeze() if labels.ndim > 2 else labels
    if labels.ndim != 2 or not _are_labels(labels):
        raise ImageError(f"{path.name} is no mask. That is one plane, with a whole number for each cell and 0 between.")
    return labels.astype(np.uint32, copy=False)


def _are_labels(values: np.ndarray) -> bool:
    if values.dtype.kind not in "uif" or not 0 <= float(values.min(initial=0)) <= float(values.max(initial=0)) < 2**32:
        return False
    return values.dtype.kind != "f" or not (values % 1).any()


def write_mask(labels: Integers, path: Path) -> None:
    """Write a label image with 16 bits, as steinbock does, unless its labels need 32."""
    kind = np.uint16 if labels.max(initial=0) < 2**16 else np.uint32
    tifffile.imwrite(path, labels.astype(kind), compression="zlib", compressionargs={"level": 1})
