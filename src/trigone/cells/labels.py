"""Masks made elsewhere in which several cells have the same label."""

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.errors import ImageError

_LARGEST_CELL_UM2 = 2000
_MOST_SHARED = 0.02  # of the labels
_FULL_SCALES = (2**8 - 1, 2**16 - 1)
_NEARLY_FULL = 0.95
_LEAST_LABELS, _LABELS_PER_REPEAT = 50, 4  # with fewer, the labels may be cell types
_LEAST_AREA, _REACH = 0.25, 3  # in areas and in diameters of the median cell


def require_own_labels(name: str, labels: Integers, shared: Mask, areas_um2: Floats) -> None:
    """Raise an `ImageError` for a binary mask, a mask of cell types, or one whose labels overflowed.

    Parameters
    ----------
    name : str
        The name of the mask's file.
    labels, shared, areas_um2 : numpy.ndarray
        For each object, its label, whether that label covers cells that lie apart, and its area in µm².
    """
    if not len(labels):
        return
    usual_um2 = np.median(areas_um2)
    clipped = np.isin(labels, _FULL_SCALES) & (labels == labels.max()) & (areas_um2 > 10 * usual_um2)
    overflowed = clipped.any() or (shared.any() and _is_full(labels.max()))
    if overflowed or shared.mean() > _MOST_SHARED or usual_um2 > _LARGEST_CELL_UM2:
        raise ImageError(
            f"{name}: many cells share a label. Save the mask with a number of its own for each cell, in 32 bits."
        )


def with_own_labels(name: str, mask: Integers, mpp: float) -> Integers:
    """The mask with a label of its own for each cell, or the same array if it has that already.

    Cells that were numbered again in each tile are separated, and all but the largest of a label get new ones. Pieces
    of a label that lie close together are one cell. Other repeats are refused, as the mask has lost cells: in a binary
    mask those that touch are joined, and an overflow turns some into background.

    Parameters
    ----------
    name : str
        The name of the mask's file.
    mask : numpy.ndarray
        The labels (y, x), with 0 for background.
    mpp : float
        The pixel size in µm.

    Returns
    -------
    numpy.ndarray
        The labels (y, x).
    """
    from skimage.measure import label

    if not mask.any():
        return mask
    numbered = label(mask, connectivity=2)
    pieces = _pieces(mask, numbered)
    areas = pieces.groupby("label")["area"].sum()
    usual_px = pieces.groupby("label")["area"].max().median()
    large = pieces["area"] >= _LEAST_AREA * usual_px
    repeats = large.groupby(pieces["label"]).sum()
    may_be_tiles = len(areas) >= max(_LEAST_LABELS, _LABELS_PER_REPEAT * repeats.max())
    shared = repeats > 1
    if repeats.max() <= 2 or may_be_tiles:
        pieces["cell"] = _cells_of(pieces, _REACH * np.sqrt(4 * usual_px / np.pi))
        shared = pieces["cell"].where(large).groupby(pieces["label"]).nunique() > 1
    if shared.any() and may_be_tiles and not _is_full(areas.index.max()):
        return _renumbered(pieces, shared)[numbered].astype(mask.dtype)
    require_own_labels(name, areas.index.to_numpy(), shared.to_numpy(), areas.to_numpy() * mpp**2)
    return mask


def _is_full(highest: int) -> bool:
    """Whether the highest label is about the most that 8 or 16 bits hold."""
    return any(_NEARLY_FULL * full <= highest <= full for full in _FULL_SCALES)


def _pieces(mask: Integers, numbered: Integers) -> pd.DataFrame:
    """The label, area and centre in pixels of each connected piece, in the order of their numbers from 1."""
    y, x = np.nonzero(numbered)
    piece = numbered[y, x] - 1
    area = np.bincount(piece)
    labels = np.zeros(len(area), np.int64)
    labels[piece] = mask[y, x]
    centres = {"x": np.bincount(piece, x) / area, "y": np.bincount(piece, y) / area}
    return pd.DataFrame({"label": labels, "area": area, **centres})


def _cells_of(pieces: pd.DataFrame, reach_px: float) -> Integers:
    """A number for each piece, which is the same for a chain of one label's pieces that are within `reach_px`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    points = np.column_stack([pieces["x"], pieces["y"], 2 * reach_px * pieces["label"]])
    near = KDTree(points).query(points, 8, distance_upper_bound=reach_px)[1]
    own, place = np.nonzero(near < len(points))
    links = coo_array((np.ones(len(own)), (own, near[own, place])), shape=(len(points), len(points)))
    return connected_components(links, directed=False)[1]


def _renumbered(pieces: pd.DataFrame, shared: pd.Series) -> Integers:
    """The new label of the background and of each piece."""
    cells = pieces.groupby("cell").agg(label=("label", "first"), area=("area", "sum"))
    cells = cells.sort_values("area", ascending=False, kind="stable")
    further = cells["label"].duplicated() & cells["label"].map(shared)
    cells.loc[further, "label"] = cells["label"].max() + 1 + np.arange(further.sum())
    return np.r_[0, pieces["cell"].map(cells["label"])]
