import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import block_means, corrupt, tissue, write_tiff

from trigone.io import open_slide
from trigone.io.slides.square import read_square

PIXELS = tissue(800, 640)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    with open_slide(write_tiff(tmp_path_factory.mktemp("square") / "a.tif", PIXELS, levels=(1, 4))) as opened:
        yield opened


@given(st.integers(-300, 900), st.integers(-300, 900), st.integers(1, 300))
def test_a_square_anywhere_is_the_slides_pixels_on_white(slide, x, y, side):
    padded = np.pad(PIXELS, ((300, 600), (300, 600), (0, 0)), constant_values=255)
    expected = padded[y + 300 : y + 300 + side, x + 300 : x + 300 + side]
    assert np.array_equal(read_square(slide, 2 * x, 2 * y, 2 * side, side), expected)


def test_a_damaged_coarse_level_is_made_good_from_level_0(tmp_path):
    path = write_tiff(tmp_path / "a.tif", PIXELS, levels=(1, 4), compression="zlib")
    corrupt(path, 0, page=1)
    with open_slide(path) as slide:
        found = read_square(slide, 400, 240, 800, 100)
    assert slide.damaged_chunks and abs(found - block_means(PIXELS[120:520, 200:600], 4)).max() <= 1
