import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import nnls

from trigone.core.errors import ImageError
from trigone.core.progress import silent
from trigone.imc.channels import marker_planes
from trigone.imc.markers import drafted_panel
from trigone.imc.pixels import compensate, filter_hot_pixels, is_dead, nuclear_clarity, picked_in_place
from trigone.imc.steps.image import extract_image
from trigone.imc.steps.job import IMAGE, ImcJob
from trigone.imc.whole_cells import whole_cells
from trigone.io.imc.acquisition import Acquisition
from trigone.io.imc.formats import list_regions
from trigone.io.imc.panel import Channel, Panel
from trigone.io.imc_image import ImcImage, read_imc_image, write_imc_image
from trigone.simulate.imc import METALS, simulate_core


@given(arrays(np.float32, (4, 5), elements=st.sampled_from([0, 1, 6, 7, 40, np.nan])))
def test_hot_pixels_as_a_plain_loop_finds_them(plane):
    expected, padded = plane.copy(), np.pad(np.nan_to_num(plane), 1)
    for y, x in np.ndindex(plane.shape):
        largest = np.delete(padded[y : y + 3, x : x + 3], 4).max()
        expected[y, x] = largest if plane[y, x] - largest > 5 else plane[y, x]
    assert np.array_equal(filter_hot_pixels(plane, 5), expected, equal_nan=True)


def test_hot_pixels_against_steinbock(shared):
    changes = pd.read_csv(shared / "reference/imc/steinbock/pancreas_hot_pixels.csv.gz")
    for image, rows in changes.groupby("image"):
        expected = (planes := tifffile.imread(shared / f"data/imc/pancreas_imc/{image}_imc.tiff")).copy()
        expected[rows["channel_index"], rows["y"], rows["x"]] = rows["after"]
        assert np.array_equal([filter_hot_pixels(plane, 5) for plane in planes], expected)
        assert np.array_equal([filter_hot_pixels(plane, 50) for plane in planes], planes)
    sums = pd.read_csv(shared / "reference/imc/steinbock/testdata_hot_pixels.csv", index_col=[0, 1])
    found = {
        (each.first.name, channel): [plane.sum(dtype=float), plane.max()]
        + [
            value
            for t in (5, 50)
            for new in [filter_hot_pixels(plane, t)]
            for value in ((new != plane).sum(), new.sum(dtype=float))
        ]
        for path in shared.glob("data/imc/bodenmiller_testdata/raw/*/*.mcd")
        for each in list_regions(path)
        for channel, plane in zip(each.first.channels, each.first.read(), strict=True)
    }
    assert np.allclose([found[key] for key in sums.index], sums.iloc[:, 3:], rtol=1e-9)


def test_compensation_is_non_negative_least_squares():
    random, metals = np.random.default_rng(0), ["Nd142", "Nd143", "Nd144", "Gd158"]
    matrix = np.where(np.eye(4), 1, random.uniform(0, 0.08, (4, 4)))
    planes = random.poisson(random.choice([0.2, 80], (5, 9, 9))).astype(np.float32)
    planes[:, -1, -1], before = np.nan, planes.copy()
    compensate(planes, ["Ir191", *metals], pd.DataFrame(matrix, metals, metals).iloc[::-1])
    expected = [nnls(matrix.T, pixel)[0] for pixel in before[1:].reshape(4, -1).T[:-1]]
    assert np.allclose(planes[1:].reshape(4, -1).T[:-1], expected, atol=1e-3)
    assert np.array_equal(planes[0, :-1], before[0, :-1]) and np.isnan(planes[:, -1, -1]).all()


def test_dead_channels_and_unstained_nuclei():
    assert is_dead(np.array([[0, np.nan], [0, 0]])) and not is_dead(np.array([[0, np.nan], [0, 1]]))
    assert nuclear_clarity(simulate_core(0.5, size_px=80, markers=["DNA1"]).image.pixels[0], 1) > 0.6
    assert nuclear_clarity(np.random.default_rng(0).poisson(3, (80, 80)).astype(float), 0.5) == pytest.approx(
        0, abs=0.1
    )
    assert nuclear_clarity(np.full((9, 9), np.nan), 1) == 0


def test_cells_grow_where_there_is_membrane_and_meet_at_its_ridge():
    nuclei, membrane = np.zeros((30, 40), int), np.zeros((30, 40), np.float32)
    nuclei[4:8, 4:8], nuclei[4:8, 14:18], nuclei[22:26, 30:34] = 5, 9, 2
    membrane[:14, :24], membrane[:14, 12:14] = 0.3, 1
    cells = whole_cells(nuclei, membrane, mpp=1, grow_um=4)
    assert list(cells[5, :12]) == [5] * 12  # though column 11 is nearer to the other nucleus
    assert list(cells[5, 13:]) == [9] * 9 + [0] * 18
    assert (cells == 2).sum() == 16 + 4 * 4  # no stain, so only a rim
    assert np.array_equal(cells[nuclei > 0], nuclei[nuclei > 0])


@given(st.permutations(range(6)), st.integers(0, 6))
def test_planes_picked_in_place_are_those_that_indexing_gives(order, count):
    planes = np.arange(24.0).reshape(6, 2, 2)
    np.testing.assert_array_equal(picked_in_place(planes.copy(), order[:count]), planes[order[:count]])


def test_extracting_holds_the_image_once(tmp_path):
    names, counts = tuple(METALS), np.random.default_rng(0).poisson(1, (len(METALS), 600, 600)).astype(np.float32)
    write_imc_image(ImcImage(counts, names, 1.0), path := tmp_path / "core.ome.tif")
    job = ImcJob(path, "", None, None, drafted_panel(list(METALS.values()), names), names[::-1], names[-2:], names[:9])
    tracemalloc.start()
    extract_image(out=tmp_path, progress=silent, job=job, hot_pixels=50, denoised=False, spillover=None)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < 1.7 * counts.nbytes
    np.testing.assert_array_equal(read_imc_image(tmp_path / IMAGE).pixels, counts[::-1])


def test_markers_spelled_nearly_alike_keep_their_own_planes():
    acquisition = Acquisition("core", "core.mcd", ("Ho165", "Er166"), ("", ""), 1.0, list)
    panel = Panel((Channel("Ho165", "PD-1", True), Channel("Er166", "PD1", True)))
    assert marker_planes(acquisition, panel, panel.markers) == [0, 1]
    with pytest.raises(ImageError, match="one row for PD-1 and PD1"):
        marker_planes(acquisition, Panel(panel.rows[:1]), panel.markers)
