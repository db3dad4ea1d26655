"""What the readers of MCD, TXT and TIFF files have in common."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Planes = NDArray[np.float32]  # (channel, y, x), with NaN where nothing was acquired
LARGEST_VALUES = 1_000_000_000  # 4,500 px square by 49 channels


@dataclass(frozen=True)
class Acquisition:
    """One ablated region. `read` raises ValueError if it is damaged."""

    name: str  # as steinbock names it
    file: str
    channels: tuple[str, ...]  # such as "Ir191"; blank where a TIFF does not name its planes
    labels: tuple[str, ...]  # as typed at the instrument
    mpp: float | None
    read: Callable[[], Planes]
    number: int | None = None
    description: str = ""
    acquired: float | None = None  # the share of its pixels, where an index tells


def check_size(*shape: int) -> None:
    if math.prod(shape) > LARGEST_VALUES:
        raise ValueError(f"it has {' × '.join(map(str, shape))} values, and the limit is {LARGEST_VALUES:,}")


def blank_planes(channels: int, height: int, width: int) -> Planes:
    check_size(channels, height, width)
    return np.full((channels, height, width), np.nan, np.float32)


def place_records(planes: Planes, records: np.ndarray) -> None:
    """Put rows of X, Y, Z and channels where they belong."""
    x, y = records[:, 0], records[:, 1]
    if not ((x >= 0) & (x < planes.shape[2]) & (y >= 0) & (y < planes.shape[1])).all():
        raise ValueError("it has pixels outside its own area")
    planes.reshape(len(planes), -1)[:, y.astype(np.intp) * planes.shape[2] + x.astype(np.intp)] = records[:, 3:].T
