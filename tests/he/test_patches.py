import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trigone.core.errors import InputError, ModelError
from trigone.core.tissue_map import TissueMap
from trigone.he.patches import Patching, top_patches

CLASSES = ("tumour", "stroma", "empty")


def map_of(tumour, empty=0, tile_um=64):
    tumour, empty = np.broadcast_arrays(tumour, empty)
    return TissueMap(np.stack([tumour * (1 - empty), (1 - tumour) * (1 - empty), empty]) * 1.0, CLASSES, 64, tile_um)


def top(tissue_map, count, side_um=256):
    y_um, x_um = (np.arange(tiles * 64 // side_um) * side_um for tiles in tissue_map.labels.shape)
    chosen, has_tumour = top_patches(tissue_map, x_um, y_um, side_um, count)
    return [tuple(place) for place in chosen.tolist()], has_tumour.tolist()


@given(st.integers(0, 1000), st.sampled_from([96, 256, 352]), st.integers(1, 30))
def test_patches_rank_as_their_pixels_do_on_a_picture_of_the_map(seed, side_um, count):
    tumour = np.random.default_rng(seed).random((12, 17))
    picture = np.pad(tumour.repeat(2, 0).repeat(2, 1), (1, 0))  # 32 µm a pixel; squares are centred on their tiles
    side = side_um // 32
    places = list(np.ndindex(12 * 64 // side_um, 17 * 64 // side_um))
    means = {(y, x): picture[y * side : (y + 1) * side, x * side : (x + 1) * side].mean() for y, x in places}
    found = top(map_of(tumour, tile_um=128), count, side_um)[0]
    assert [means[place] for place in found] == pytest.approx(sorted(means.values())[::-1][:count], abs=2e-6)


def test_glass_and_unreadable_places_are_never_taken_but_a_small_nest_is():
    tumour, empty = np.zeros((4, 16)), np.ones((4, 16))
    empty[:, :4] = empty[0, 4] = empty[0, 8] = 0
    tumour[0, 4], tumour[:, 12:] = 1, np.nan
    assert top(map_of(tumour, empty), 10) == ([(0, 1), (0, 0)], [True, False])


def test_ties_are_spread_over_the_slide():
    rows, columns = np.transpose(top(map_of(np.ones((160, 160))), 200)[0])
    assert 16 < rows.mean() < 23 and 16 < columns.mean() < 23


def test_a_model_without_tumour_and_senseless_settings_are_refused():
    with pytest.raises(ModelError, match="no tumour class"):
        top(TissueMap(np.ones((1, 4, 4)), ("stroma",), 64, 64), 5)
    for settings in ({"count": 0}, {"patch_um": 0.5}, {"patch_um": np.nan}):
        with pytest.raises(InputError, match="Choose from"):
            Patching(**settings)
