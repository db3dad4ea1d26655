import numpy as np
import pytest

from trigone.cells.labels import with_own_labels
from trigone.core.errors import ImageError
from trigone.simulate.imc import simulate_core


def squares(side, gap=1):
    """A grid of cells of 6 by 6 pixels, numbered row by row."""
    cell = np.pad(np.ones((6, 6), np.uint32), (0, gap))
    return np.kron(np.arange(1, side**2 + 1, dtype=np.uint32).reshape(side, side), cell)


def same_cells(one, other):
    pairs = np.unique(np.column_stack([one.ravel(), other.ravel()]), axis=0)
    return len(pairs) == len(np.unique(one)) == len(np.unique(other)) and np.array_equal(one > 0, other > 0)


@pytest.mark.parametrize("gap", [0, 1])
@pytest.mark.parametrize("tiles", [(1, 2), (3, 3)])
def test_cells_numbered_again_in_each_tile_are_separated(tiles, gap):
    tile = squares(10, gap)
    truth = np.block(
        [[(tile + 100 * (3 * row + column)) * (tile > 0) for column in range(tiles[1])] for row in range(tiles[0])]
    )
    assert same_cells(with_own_labels("m.tiff", np.tile(tile, tiles), 1.0), truth)


@pytest.mark.parametrize(
    "damage",
    [
        lambda mask: mask.astype(np.uint8),
        lambda mask: np.minimum(mask, 255),
        lambda mask: np.where(mask > 0, mask + 65_300, 0).clip(0, 65_535),
        lambda mask: (mask * (mask < 260)).astype(np.uint8),
        lambda mask: (mask > 0).astype(np.uint8),
        lambda mask: np.r_[0, np.random.default_rng(0).integers(1, 13, 400)][mask],
    ],
    ids=["wrapped", "clipped", "clipped in 16 bits", "barely wrapped", "binary", "cell types"],
)
@pytest.mark.parametrize("gap", [0, 1])
def test_masks_that_have_lost_cells_are_refused(damage, gap):
    with pytest.raises(ImageError, match=r"m\.tiff: many cells share a label"):
        with_own_labels("m.tiff", damage(squares(20, gap)), 1.0)


@pytest.mark.parametrize("seed", range(4))
def test_split_cells_and_stray_pixels_stay_as_they_are(seed):
    mask = simulate_core(0.5, size_px=150, markers=["CD3"], seed=seed).mask
    random = np.random.default_rng(seed)
    mask[random.integers(0, 150, 4)] = 0  # these rows cut the cells on them in two
    mask[random.integers(0, 150, 9), random.integers(0, 150, 9)] = random.integers(1, mask.max(), 9)
    assert with_own_labels("m.tiff", mask, 1.0) is mask


def test_a_mask_of_exactly_255_cells_is_whole():
    mask = squares(16)
    mask[mask == 256] = 0
    assert with_own_labels("m.tiff", mask, 1.0) is mask
