"""Choosing the patches of a slide that UniVisionNet uses. Nothing here imports torch."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.errors import InputError, ModelError
from trigone.core.stored import KeyFields
from trigone.core.tissue import EMPTY, NON_ROI, TUMOUR
from trigone.core.tissue_map import UNREADABLE, TissueMap

MOST_PATCHES = 100_000
_LEAST_TISSUE = 0.25  # the proportion of tissue that a patch without tumour needs


@dataclass(frozen=True)
class Patching:
    """Up to `count` patches, each `patch_um` wide. With `stain`, each is normalised by Macenko's method."""

    count: int = 200
    patch_um: float = 512.0
    stain: bool = True

    key_fields: ClassVar[KeyFields] = ("count", "patch_um", "stain")

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MOST_PATCHES:
            raise InputError(f"{self.count} patches per slide were asked for. Choose from 1 to {MOST_PATCHES:,}.")
        if not 16 <= self.patch_um <= 2048:
            raise InputError(f"Patches of {self.patch_um:g} µm were asked for. Choose from 16 to 2,048 µm.")
        object.__setattr__(self, "patch_um", float(self.patch_um))  # 512 and 512.0 must give the same step key

    def __str__(self) -> str:
        return f"{self.patch_um:g} µm patches, {'Macenko' if self.stain else 'no'} stain normalisation"


def top_patches(tissue_map: TissueMap, x_um: Floats, y_um: Floats, side_um: float, count: int) -> tuple[Integers, Mask]:
    """Choose the `count` patches of tissue with the highest mean tumour probability.

    The candidates' left edges are `x_um` and their top edges are `y_um`. Returns each chosen patch's row and column
    among those, best first, and whether it contains tumour.
    """
    if TUMOUR not in tissue_map.classes:
        raise ModelError(
            f'The tissue model "{tissue_map.model}" has no tumour class to rank patches by. Set its roles.'
        )
    labels = tissue_map.labels
    tumour = tissue_map.classes.index(TUMOUR)
    down = _overlaps(tissue_map, y_um, side_um, labels.shape[0])
    across = _overlaps(tissue_map, x_um, side_um, labels.shape[1])
    not_tissue = [UNREADABLE, *(index for index, name in enumerate(tissue_map.classes) if name in (EMPTY, NON_ROI))]
    probability, is_tumour, is_tissue = (
        (down @ plane @ across.T).round(6)
        for plane in (np.nan_to_num(tissue_map.probabilities[tumour]), labels == tumour, ~np.isin(labels, not_tissue))
    )
    candidates = (is_tumour > 0) | (is_tissue >= _LEAST_TISSUE)
    places = np.argwhere(candidates if candidates.any() else is_tissue > 0)
    # A confident model ties many patches at 1. In row order, they would all come from the top of the slide.
    places = np.random.default_rng(0).permutation(places)
    chosen = places[np.argsort(-probability[*places.T], kind="stable")[:count]]
    return chosen, is_tumour[*chosen.T] > 0


def _overlaps(tissue_map: TissueMap, edges_um: Floats, side_um: float, tiles: int) -> Floats:
    """Along one axis, the proportion of each patch that each of the map's tiles covers, as the tile is drawn."""
    bounds = tissue_map.margin_um + np.arange(tiles + 1) * tissue_map.stride_um
    return np.diff(np.clip(bounds - edges_um[:, None], 0, side_um)) / side_um
