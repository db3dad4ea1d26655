"""Finding the rows of one image that list a cell for a second time."""

from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core.arrays import Mask
from trigone.core.errors import ImageError
from trigone.core.text import quoted

_SAME_CELL = 0.25  # of a cell's width; the centres of two cells that touch are about a whole width apart
_NEIGHBOURS = 8  # among which a cell's other rows are sought
_MOST_DISAGREEING = 0.05  # a layer's edge changes the outlines of a few cells, and so their classifications
_MOST_COINCIDING, _FEW_CELLS = 0.1, 10  # rounded positions of different cells coincide now and then


def repeated_rows(path: Path, cells: pd.DataFrame, intensities: pd.DataFrame, calls: pd.DataFrame) -> Mask:
    """Whether each row repeats a cell. Raises an `ImageError` if many cells have rows that contradict each other.

    The tables are those of a `CellFile`, for the rows of one image.
    """
    repeated = np.zeros(len(cells), bool)
    if "layer" in cells and cells["layer"].nunique() > 1:
        repeated = _in_a_larger_layer(path, cells, calls)
    kept = np.flatnonzero(~repeated)
    places = (cells["x"] + np.pi * cells["y"]).to_numpy()[kept]  # one number, which is quick to sort
    ordered = np.sort(places)
    shared = kept[pd.Index(places).isin(ordered[1:][ordered[1:] == ordered[:-1]])]
    if not len(shared):
        return repeated
    # A copy may have been given another number. But where nothing was measured, only the numbers tell cells apart.
    is_measured = len(intensities.columns) or "area" in cells or "width" in cells
    tables = cells.filter(["x", "y", "type", "area" if is_measured else "label"]), intensities, calls
    is_copy = pd.concat([table.iloc[shared] for table in tables], axis=1, ignore_index=True).duplicated().to_numpy()
    repeated[shared[is_copy]] = True
    differing = cells[["x", "y"]].iloc[shared[~is_copy]]
    again = differing.index[differing.duplicated()]
    if len(again) > max(_MOST_COINCIDING * len(cells), _FEW_CELLS):
        raise ImageError(
            f"{path.name}, row {again[0]}: an earlier row has the same position but other values, as is so for "
            f"{len(again):,} rows of this image. Give each cell one row. If the table holds several images, name them "
            'in a column "image".'
        )
    return repeated


def _in_a_larger_layer(path: Path, cells: pd.DataFrame, calls: pd.DataFrame) -> Mask:
    """HALO finds the cells of each layer anew, so one cell's boxes in two layers may differ by a pixel or two."""
    from scipy.spatial import KDTree

    xy, width, positive = cells[["x", "y"]].to_numpy(), cells["width"].to_numpy(), calls.to_numpy()
    largest_first = cells["layer"].value_counts(dropna=False).index
    rank = largest_first.get_indexer(cells["layer"])
    distance, nearest = KDTree(xy).query(xy, min(_NEIGHBOURS, len(xy)))
    is_same = (distance <= _SAME_CELL * width[:, None]) & (rank[nearest] < rank[:, None])
    repeated = is_same.any(axis=1)
    rows = np.flatnonzero(repeated)
    originals = nearest[rows, is_same[rows].argmax(axis=1)]
    disagrees = (positive[rows] != positive[originals]).any(axis=1)
    if disagrees.sum() > max(_MOST_DISAGREEING * len(rows), _FEW_CELLS):
        pair = cells["layer"].iloc[[originals[disagrees][0], rows[disagrees][0]]]
        raise ImageError(
            f"{path.name}, row {pair.index[1]}: the layers {quoted(pair)} list the same cells, and classify "
            f"{disagrees.sum():,} of them differently. Export only one of the layers."
        )
    return repeated
