"""What the readers of MCD, TXT and TIFF files have in common."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trigone.core import limits

Planes = NDArray[np.float32]  # (channel, y, x), with NaN where nothing was acquired


@dataclass(frozen=True)
class Acquisition:
    """One ablated region. `read` raises if it is damaged or too large."""

    name: str  # as steinbock names it
    file: str
    channels: tuple[str, ...]  # such as "Ir191"; a TIFF's may be any name, or blank
    labels: tuple[str, ...]  # as typed at the instrument
    mpp: float | None
    read: Callable[[], Planes]
    number: int | None = None
    description: str = ""
    acquired: float | None = None  # the proportion of its pixels that were acquired, if the file states it
    pixels: int = 0  # how many were planned, if the file states it


def check_size(channels: int, pixels: int, acquired: float = 1) -> None:
    """Check an acquisition against the size limits. The file holds the proportion `acquired` of its pixels."""
    limits.CHANNELS.check(channels)
    limits.IMC_VALUES.check(channels * pixels)
    size_bytes = 4 * channels * pixels
    limits.check_declared(size_bytes, size_bytes * acquired)


def blank_planes(channels: int, height: int, width: int, records: int) -> Planes:
    """Planes of NaN for an acquisition of which `records` pixels were acquired. They are empty if none was."""
    if not records:
        return np.empty((channels, 0, 0), np.float32)
    check_size(channels, height * width, records / max(height * width, 1))
    return np.full((channels, height, width), np.nan, np.float32)


def place_records(planes: Planes, records: np.ndarray) -> None:
    """Copy each record (X, Y, Z and the channels) to its pixel in `planes`."""
    x, y = records[:, 0], records[:, 1]
    if not ((x >= 0) & (x < planes.shape[2]) & (y >= 0) & (y < planes.shape[1])).all():
        raise ValueError("it has pixels outside its own area")
    places = y.astype(np.intp) * planes.shape[2] + x.astype(np.intp)
    planes.reshape(len(planes), planes[0].size)[:, places] = records[:, 3:].T
