import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import regionprops_table

from trigone.cells.measure import intensities, shapes

MASKS = arrays(np.uint32, (6, 7), elements=st.sampled_from([0, 0, 3, 4, 900]))


@given(MASKS)
def test_shapes_are_scikit_images(labels):
    names = ["label", "area", "centroid", "axis_major_length", "axis_minor_length", "eccentricity"]
    expected = pd.DataFrame(regionprops_table(labels, properties=names)).set_index("label")
    assert list(shapes(labels).index) == list(expected.index)
    assert np.allclose(shapes(labels), expected, atol=1e-6)


@pytest.mark.parametrize("statistic", ["mean", "sum", "min", "max", "median", "std", "var"])
def test_intensities_are_those_of_each_cells_pixels(statistic):
    random = np.random.default_rng(0)
    labels, image = random.choice([0, 3, 4, 4_000_000_000], (6, 7)), random.random((2, 6, 7))
    image[1][labels == 3] = np.where(np.arange((labels == 3).sum()), 1, np.nan)
    expected = [getattr(np, statistic)(image[:, labels == label], axis=1) for label in (3, 4, 4_000_000_000)]
    assert np.allclose(intensities(image, labels, statistic), expected, equal_nan=True)


@pytest.mark.parametrize("image", ["E34", "G01", "J02"])
def test_against_steinbock(shared, image):
    pixels, labels = (tifffile.imread(shared / f"data/imc/pancreas_imc/{image}_{end}.tiff") for end in ("imc", "mask"))
    for name, found in (("regionprops", shapes(labels)), ("intensities", intensities(pixels, labels))):
        expected = pd.read_csv(shared / f"reference/imc/steinbock/pancreas_{name}.csv", index_col=[0, 1]).loc[image]
        assert list(expected.index) == list(shapes(labels).index)
        assert np.allclose(found, expected, rtol=1e-6, atol=1e-7)
