from itertools import combinations

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from trigone import mif
from trigone.core.errors import InputError
from trigone.mif.buds import HOTSPOT_RADIUS_UM, objects_by_distance, objects_in_mask
from trigone.mif.epithelium import stained_epithelium


def slow_buds(mask, xy_um, mpp):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    nuclei = np.bincount(labels[tuple((xy_um[:, ::-1] // mpp).astype(int).T)], minlength=count + 1)
    small = [label for label in range(1, count + 1) if 1 <= nuclei[label] <= 4]
    centres = ndimage.center_of_mass(mask, labels, small)
    return sorted(
        (round((x + 0.5) * mpp, 3), round((y + 0.5) * mpp, 3), nuclei[k])
        for (y, x), k in zip(centres, small, strict=True)
    )


def rows(buds):
    return sorted((round(x, 3), round(y, 3), nuclei) for x, y, nuclei in buds[["x_um", "y_um", "nuclei"]].to_numpy())


@given(st.integers(0, 10_000), st.integers(3, 45))
def test_buds_do_not_depend_on_seams(seed, block_px):
    random = np.random.default_rng(seed)
    mask, xy = random.random((31, 40)) < 0.33, random.uniform(0, (80, 62), (150, 2))
    objects = objects_in_mask(mask.__getitem__, mask.shape, xy, 2.0, block_px)
    np.testing.assert_allclose(rows(objects.table[objects.small]), slow_buds(mask, xy, 2.0), atol=2e-3)


def test_a_bud_has_one_to_four_nuclei():
    mask = np.zeros((40, 240), bool)
    nuclei = [(500, 5), (-1, 5), (14, 7)]  # beyond the mask, and in stroma
    for count in range(6):
        mask[10:20, 40 * count : 40 * count + 20] = True
        nuclei += [(20 * count + 1 + k, 7) for k in range(count)]
    buds = mif.find_buds(mask, nuclei, 0.5)
    assert rows(buds) == [(25, 7.5, 1), (45, 7.5, 2), (65, 7.5, 3), (85, 7.5, 4)]
    assert buds["area_um2"].tolist() == [50] * 4
    assert mif.find_buds(mask, [], 0.5).empty
    assert mif.find_buds(mask * 0, nuclei, 0.5).empty
    with pytest.raises(InputError, match="Threshold"):
        mif.find_buds(mask * 0.7, nuclei, 0.5)


def test_buds_in_real_tumour_shapes(shared):
    for path in (shared / "data/mif/inform_lung_segmaps").glob("*.tif"):
        classes, nuclei = tifffile.imread(path)[:2]
        tumour, boxes = classes == 0, filter(None, ndimage.find_objects(nuclei))
        xy = np.array([((x.start + x.stop) / 4, (y.start + y.stop) / 4) for y, x in boxes])
        objects = objects_in_mask(tumour.__getitem__, tumour.shape, xy, 0.5, 300)
        assert (objects.table["nuclei"] > 50).any()
        np.testing.assert_allclose(rows(objects.table[objects.small]), slow_buds(tumour, xy, 0.5), atol=2e-3)


def test_cells_of_a_table_are_joined_by_distance():
    chain = [(100 + 15 * k, 100) for k in range(5)]
    xy = np.array([*chain, (100, 150), (110, 150), (105, 125), (3, 60), (0, 0), (300, 300)], float)
    objects = objects_by_distance(xy, np.array([1] * 7 + [0, 1, 0, 0], bool), 20)
    assert objects.table.to_numpy().tolist() == [[130, 100, 5, False], [105, 150, 2, False], [3, 60, 1, True]]


@given(st.integers(0, 10_000), st.integers(2, 25))
def test_the_hotspot_is_the_best_circle(seed, count):
    buds, radius = np.random.default_rng(seed).uniform(0, 2200, (count, 2)), HOTSPOT_RADIUS_UM
    centres = list(buds)
    for a, b in combinations(buds, 2):
        if (half := np.hypot(*(b - a)) / 2) <= radius:
            normal = np.array([[0, 1], [-1, 0]]) @ (b - a) / (2 * half) * np.sqrt(radius**2 - half**2)
            centres += [(a + b) / 2 + normal, (a + b) / 2 - normal]
    found = mif.hotspot(buds)
    held = [(np.hypot(*(buds - centre).T) <= radius + 1e-6).sum() for centre in (*centres, (found.x_um, found.y_um))]
    assert found.buds == max(held[:-1]) == held[-1]


def test_grades():
    assert [mif.hotspot(np.ones((n, 2))).grade for n in (0, 4, 5, 9, 10)] == ["Bd1", "Bd1", "Bd2", "Bd2", "Bd3"]


def test_epithelium_fills_nuclei_but_not_stroma_and_drops_specks():
    y, x = np.mgrid[:200, :200]
    channel = 100 * (
        ((x < 120) & (np.hypot(x - 30, y - 30) > 6) & (np.hypot(x - 60, y - 120) > 25))
        | (np.hypot(x - 170, y - 30) < 3)
    )
    mask = stained_epithelium(channel, 50, 1.0)
    assert [mask[30, 30], mask[120, 60], mask[30, 170], mask[190, 100]] == [True, False, False, True]
