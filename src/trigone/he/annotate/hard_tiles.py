"""Choosing the tiles that would add most to a tissue model's training data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.tissue import EMPTY
from trigone.core.tissue_map import UNREADABLE, TissueMap
from trigone.he.tiling import Tiling
from trigone.he.train.tiles import covered_corners

_CONFIDENT = 0.9  # a tile whose most probable class has at least this probability is not listed as unsure


def hard_tiles(
    tissue_map: TissueMap, tiling: Tiling, areas: Mapping[str, shapely.Geometry], count: int
) -> pd.DataFrame:
    """Up to `count` tiles that the model gets wrong, and up to `count` unlabelled tiles that it is least sure of.

    `areas` are the annotated areas by class. Tiles are taken from each pair of confused classes in turn, so that the
    commonest pair does not crowd out the rest. No two tiles overlap. In the table, `label` is "" for an unsure tile,
    and `probability` is that of the `predicted` class.
    """
    classes = np.array(tissue_map.classes)
    probabilities = tissue_map.probabilities
    first, second = np.argsort(-probabilities, axis=0, kind="stable")[:2]
    runner_up, best = np.sort(probabilities, axis=0)[-2:]
    truth = _truth(tiling, areas)
    # A map says empty, with certainty, wherever no tile was classified.
    classified = (tissue_map.labels != UNREADABLE) & (probabilities[tissue_map.classes.index(EMPTY)] < 1)
    labels = np.array(["", *areas])[truth]
    is_wrong = classified & (truth > 0) & (labels != classes[first])
    is_unsure = classified & (truth == 0) & (best < _CONFIDENT)
    taken = np.zeros(tiling.shape, bool)
    wrong = _pick(is_wrong, -best, truth * len(classes) + first, taken, count)
    pairs = np.minimum(first, second) * len(classes) + np.maximum(first, second)
    unsure = _pick(is_unsure, best - runner_up, pairs, taken, count)
    rows, columns = np.array([*wrong, *unsure], int).reshape(-1, 2).T
    return pd.DataFrame(
        {
            "why": ["wrong"] * len(wrong) + ["unsure"] * len(unsure),
            "x_um": columns * tiling.stride_um,
            "y_um": rows * tiling.stride_um,
            "label": labels[rows, columns],
            "predicted": classes[first[rows, columns]],
            "probability": best[rows, columns],
            "runner_up": classes[second[rows, columns]],
        }
    )


def _truth(tiling: Tiling, areas: Mapping[str, shapely.Geometry]) -> Integers:
    """Each tile's annotated class by the rule of training, as a number from 1 into `areas`. 0 is unlabelled."""
    truth = np.zeros(tiling.shape, int)
    for number, area in enumerate(areas.values(), 1):
        corners = covered_corners(tiling, area, 0, np.random.default_rng(0))
        rows, columns = (corners // tiling.windows.step).T
        truth[rows, columns] = number
    return truth


def _pick(candidates: Mask, ease: Floats, kinds: Integers, taken: Mask, count: int) -> list[tuple[int, int]]:
    """Pick the hardest tile of each kind in turn. Each pick, and the tiles that overlap it, are marked in `taken`."""
    tiles = np.argwhere(candidates)[np.argsort(ease[candidates], kind="stable")]
    tile_kinds = kinds[*tiles.T]
    # The queues are lazy, so they skip the tiles that earlier picks have taken.
    queues = [(tile for tile in tiles[tile_kinds == kind] if not taken[*tile]) for kind in pd.unique(tile_kinds)]
    picked: list[tuple[int, int]] = []
    while queues and len(picked) < count:
        queue = queues.pop(0)
        tile = next(queue, None)
        if tile is not None:
            row, column = tile
            picked.append((row, column))
            taken[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
            queues.append(queue)
    return picked
