"""The cells of one image."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class CellTable:
    """Both tables have a row per cell, indexed by the cell's label in its mask or its number in its table.

    `cells` has `x_um` and `y_um`, and where they are known `area_um2`, `type`, `region` and, for each marker with a
    call, a boolean such as `CD8+`. `intensities` has a column per marker, and may have none.
    """

    cells: pd.DataFrame
    intensities: pd.DataFrame
    about: dict[str, Any] = field(default_factory=dict)  # fit for JSON, such as "mpp" and "thresholds"
