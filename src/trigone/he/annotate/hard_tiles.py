"""The tiles that are most worth adding to a tissue model's training."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.tissue import EMPTY
from trigone.core.tissue_map import UNREADABLE, TissueMap
from trigone.he.tiling import Tiling
from trigone.he.train.tiles import covered_corners

_SURE = 0.9  # a tile whose likeliest class has this probability is not worth asking about


def hard_tiles(
    tissue_map: TissueMap, tiling: Tiling, areas: Mapping[str, shapely.Geometry], count: int
) -> pd.DataFrame:
    """Up to `count` tiles that the model gets wrong, and `count` unlabelled ones that it is least sure of.

    `areas` are the annotated classes. Each kind of mistake or doubt takes its turn, so that the commonest does not
    crowd out the rest, and no two tiles overlap. `label` is "" for an unsure tile; `probability` is of `predicted`.
    """
    classes, probabilities = np.array(tissue_map.classes), tissue_map.probabilities
    first, second = np.argsort(-probabilities, axis=0, kind="stable")[:2]
    runner_up, best = np.sort(probabilities, axis=0)[-2:]
    truth = _truth(tiling, areas)
    # A map says empty, with certainty, wherever the model was not asked.
    asked = (tissue_map.labels != UNREADABLE) & (probabilities[tissue_map.classes.index(EMPTY)] < 1)
    is_wrong, is_unsure = asked & (truth > 0), asked & (truth == 0) & (best < _SURE)
    labels = np.array(["", *areas])[truth]
    is_wrong &= labels != classes[first]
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
    """Each tile's class as training would take it, counting `areas` from 1."""
    truth = np.zeros(tiling.shape, int)
    for number, area in enumerate(areas.values(), 1):
        truth[*(covered_corners(tiling, area, 0, np.random.default_rng(0)) // tiling.windows.step).T] = number
    return truth


def _pick(candidates: Mask, ease: Floats, kinds: Integers, taken: Mask, count: int) -> list[tuple[int, int]]:
    """The hardest of each kind in turn. `taken` gains the tiles that overlap them."""
    cells = np.argwhere(candidates)[np.argsort(ease[candidates], kind="stable")]
    queues = [
        (cell for cell in cells[kinds[*cells.T] == kind] if not taken[*cell]) for kind in pd.unique(kinds[*cells.T])
    ]
    picked: list[tuple[int, int]] = []
    while queues and len(picked) < count:
        if (cell := next(queue := queues.pop(0), None)) is not None:
            picked.append((row := cell[0], column := cell[1]))
            taken[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
            queues.append(queue)
    return picked
