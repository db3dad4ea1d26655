"""Multichannel TIFFs and masks, as steinbock, MCD Viewer and other programs write them."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from trigone.core import limits
from trigone.core.arrays import Integers
from trigone.core.errors import ImageError
from trigone.core.faults import reading
from trigone.io import ome
from trigone.io.imc.acquisition import Acquisition, Planes, check_size
from trigone.io.slides.formats import slide_stem
from trigone.io.tiff_file import open_tiff, read_series

TIFF_SUFFIXES = (".tif", ".tiff")
_METALS = "Y|Ru|Rh|Pd|Ag|Cd|In|Te|I|Xe|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Au|Pb|Bi"
_MASS = r"(?:89|9\d|[12]\d\d)"
METAL_TAG = re.compile(rf"(?<![A-Za-z\d])(?:({_METALS})\(?({_MASS})\)?|({_MASS})({_METALS}))(?:Di)?(?![A-Za-z\d])")


def metal_in(text: str) -> str:
    """The metal tag that a channel's name holds, spelled as "Ir191"; or ""."""
    found = METAL_TAG.search(text)
    return f"{found[1] or found[4]}{found[2] or found[3]}" if found else ""


def stack_acquisition(path: Path) -> Acquisition:
    """A TIFF whose planes are channels. Raises ValueError if it is anything else."""
    with open_tiff(path) as tiff:
        shape = _plane_shape(tiff)
        names, fluors, size = [], [], None
        images = ome.images(tiff) if tiff.is_ome else []
        if images:
            names = ome.channel_names(images[0])
            size = ome.pixel_um(images[0])
            fluors = [channel.get("Fluor", "") for channel in images[0].iterfind("{*}Channel")]
    if len(names) != shape[0] or not all(names):
        names = fluors = [""] * shape[0]
    metals = [metal_in(name) or metal_in(fluor) for name, fluor in zip(names, fluors, strict=True)]
    channels = tuple(metals if all(metals) else names)
    labels = tuple(
        fluor if fluor and name == metal else name for name, fluor, metal in zip(names, fluors, metals, strict=True)
    )
    mpp = size[0] if size else None
    read = partial(_read, path)
    return Acquisition(slide_stem(path), path.name, channels, labels, mpp, read, pixels=shape[1] * shape[2])


def _plane_shape(tiff: tifffile.TiffFile) -> tuple[int, int, int]:
    series = tiff.series[0]
    sizes = dict(zip(series.axes, series.shape, strict=True))
    others = [size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YX" and size > 1]
    if len(others) > 1:
        raise ValueError(f"it has the axes {series.axes}, not channels, rows and columns")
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
