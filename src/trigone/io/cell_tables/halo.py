"""Inferring the dye names and the pixel size of a HALO export, which states them only indirectly."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats
from trigone.io.cell_tables.names import header_key

_FEWEST_AREAS, _TOLERANCE_PX = 8, 0.02
_LARGEST_PX = 100_000  # for the smallest of an image's cells
_FILL = (0.5, 0.9)  # the proportion of its box that a typical cell fills; an ellipse fills 0.785 or less


def inputs_column(columns: Iterable[str]) -> str | None:
    return next((name for name in columns if header_key(name) == "analysisinputs"), None)


def analysis_inputs(sample: pd.DataFrame) -> dict[str, str]:
    """The settings that HALO repeats in every row."""
    column = inputs_column(sample)
    text = str(sample[column].iloc[0]) if column and len(sample) else ""
    return dict(entry.split(":", 1) for entry in text.split(";") if ":" in entry)


def dye_names(inputs: dict[str, str]) -> dict[str, str]:
    """The names that the user gave, by the `header_key` form of "Dye 3". Two dyes of one name keep their numbers."""
    given = {key: name.strip() for key, name in inputs.items() if re.fullmatch(r"Dye \d+", key) and name.strip()}
    counts = Counter(given.values())
    return {header_key(key): name if counts[name] == 1 else f"{name} ({key})" for key, name in given.items()}


def pixel_um(areas_um2: Floats, boxes_px2: Floats, inputs: dict[str, str]) -> float | None:
    """The pixel size of which every cell's area is a whole multiple, if there is one that fits the cells' boxes."""
    areas = np.unique(areas_um2[areas_um2 > 0])[:200]
    if len(areas) < _FEWEST_AREAS or inputs.get("Image Zoom", "1") != "1":  # zoomed, areas are in other pixels
        return None
    valid = (areas_um2 > 0) & (boxes_px2 > 0)
    typical = np.median(areas_um2[valid] / boxes_px2[valid]) if valid.any() else 0
    if not areas[-1] < np.inf or not areas[0] < _LARGEST_PX * typical < np.inf:
        return None
    fewest, most = (areas[0] * fill / typical for fill in _FILL)
    for pixels in range(max(int(fewest), 1), int(most) + 1):
        counts = areas / areas[0] * pixels
        if (abs(counts - counts.round()) < _TOLERANCE_PX).all():
            return round(float(np.sqrt(areas.sum() / counts.round().sum())), 5)
    return None
