"""The shape and the intensities of each cell of a mask, as steinbock defines them."""

from typing import Literal

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats, Integers

Statistic = Literal["mean", "sum", "min", "max", "median", "std", "var"]


def shapes(labels: Integers) -> pd.DataFrame:
    """Each cell's shape in pixels, indexed by ascending label. 0 is background, and labels need not be consecutive.

    The columns are `area`, `centroid-0` (y), `centroid-1` (x), `axis_major_length`, `axis_minor_length` and
    `eccentricity`. A centroid is the mean of 0-based indices. The axes are those of the ellipse with the same second
    moments.
    """
    places, cell, found = _pixels(labels)
    area = np.bincount(cell, minlength=len(found))

    def mean(values: np.ndarray) -> Floats:
        return np.bincount(cell, values, len(found)) / area

    y, x = np.divmod(places, labels.shape[1])
    centre_y, centre_x = mean(y), mean(x)
    dy, dx = y - centre_y[cell], x - centre_x[cell]
    yy, xx, xy = mean(dy * dy), mean(dx * dx), mean(dx * dy)
    spread = np.hypot((yy - xx) / 2, xy)
    major, minor = (yy + xx) / 2 + spread, np.maximum((yy + xx) / 2 - spread, 0)
    columns = {
        "area": area,
        "centroid-0": centre_y,
        "centroid-1": centre_x,
        "axis_major_length": 4 * np.sqrt(major),
        "axis_minor_length": 4 * np.sqrt(minor),
        "eccentricity": np.sqrt(1 - np.divide(minor, major, out=np.ones(len(found)), where=major > 0)),
    }
    return pd.DataFrame(columns, pd.Index(found.astype(np.int64), name="label"))


def intensities(image: np.ndarray, labels: Integers, statistic: Statistic = "mean") -> Floats:
    """The `statistic` of each cell's pixels in each plane of `image` (channel, y, x), as an array (cell, channel).

    Rows follow ascending labels. `std` and `var` divide by n. A cell with a NaN pixel is NaN.
    """
    if image.shape[1:] != labels.shape:
        raise ValueError(f"the image has planes of {image.shape[1:]}, but the mask is {labels.shape}")
    places, cell, found = _pixels(labels)
    area = np.bincount(cell, minlength=len(found))
    measured = np.empty((len(found), len(image)))
    for channel, plane in enumerate(image):
        values = plane.ravel()[places]
        total = np.bincount(cell, values, len(found))
        if statistic in ("mean", "sum"):
            measured[:, channel] = total / area if statistic == "mean" else total
        else:
            options = {"ddof": 0} if statistic in ("std", "var") else {}
            summary = pd.Series(values, dtype=float).groupby(cell).agg(statistic, **options)
            measured[:, channel] = np.where(np.isnan(total), np.nan, summary)
    return measured


def _pixels(labels: Integers) -> tuple[Integers, Integers, Integers]:
    """The flat position of every pixel of a cell, that cell's row, and the labels in ascending order."""
    places = np.flatnonzero(labels)
    rows, found = pd.factorize(labels.ravel()[places], sort=True)
    return places, rows, found
