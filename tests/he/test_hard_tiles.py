from itertools import combinations

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from trigone.core.tissue_map import TissueMap
from trigone.he.annotate.hard_tiles import hard_tiles
from trigone.he.tiling import Tiling
from trigone.io.slides.blocks import Windows

CLASSES = ("tumour", "stroma", "muscle", "empty")
TILING = Tiling(Windows(32, 32, 64), (12, 20), 64, 128)
AREAS = {"tumour": shapely.box(0, 0, 384, 832), "muscle": shapely.box(384, 0, 640, 832)}


def found(probabilities, count, areas=AREAS):
    return hard_tiles(TissueMap(probabilities.transpose(2, 0, 1), CLASSES, 64, 128), TILING, areas, count)


def test_planted_mistakes_and_doubts_are_found_and_each_kind_has_its_turn():
    tiles = np.zeros((12, 20, 4))
    tiles[:, :5], tiles[:, 5:10], tiles[:, 10:] = np.eye(4)[[0, 2, 1]]
    tiles[0, 0], tiles[4, 0], tiles[8, 0] = ([1 - p, p, 0, 0] for p in (0.9, 0.99, 0.95))
    tiles[6, 7] = 0.6, 0, 0.4, 0
    tiles[2, 12], tiles[2, 16], tiles[8, 12] = (0.45, 0.55, 0, 0), (0.51, 0.49, 0, 0), (0, 0.2, 0.8, 0)
    tiles[10, 2], tiles[10, 7] = (0, 0, 0, 1), np.nan  # never classified, and unreadable
    columns = ["why", "x_um", "y_um", "label", "predicted", "runner_up"]
    assert found(tiles, 2)[columns].to_numpy().tolist() == [
        ["wrong", 0, 256, "tumour", "stroma", "tumour"],
        ["wrong", 448, 384, "muscle", "tumour", "muscle"],
        ["unsure", 1024, 128, "", "tumour", "stroma"],
        ["unsure", 768, 512, "", "muscle", "stroma"],
    ]
    assert found(tiles, 50)["why"].value_counts().to_dict() == {"wrong": 4, "unsure": 3}
    assert found(np.broadcast_to(np.eye(4)[1], tiles.shape), 5, {}).empty


@given(st.integers(0, 1000), st.integers(1, 30))
def test_tiles_never_overlap_and_wrong_ones_lie_in_their_class(seed, count):
    tiles = found(np.random.default_rng(seed).dirichlet(np.ones(4), (12, 20)), count)
    squares = shapely.box(tiles["x_um"], tiles["y_um"], tiles["x_um"] + 128, tiles["y_um"] + 128)
    assert not any((a & b).area for a, b in combinations(squares, 2)) and tiles["why"].value_counts().max() <= count
    for square, tile in zip(squares, tiles.itertuples(), strict=True):
        covering = [name for name, area in AREAS.items() if (square & area).area > 128**2 / 2]
        assert covering == ([tile.label] if tile.why == "wrong" else []) and tile.label != tile.predicted
