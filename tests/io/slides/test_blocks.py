import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import block_means, corrupt, tissue, write_tiff

from trigone.io import open_slide
from trigone.io.slides import blocks
from trigone.io.slides.blocks import Windows, read_blocks
from trigone.io.slides.slide import Slide
from trigone.io.slides.source import Level, Source, shrunk
from trigone.io.slides.thumbnail import read_thumbnail

NOISE = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)


class Counting(Source):
    def __init__(self, pixels, chunk, broken=()):
        self.pixels, self.broken, self.reads = pixels, broken, []
        self.levels = [Level(*pixels.shape[1::-1], 1, *chunk)]

    def read_chunk(self, level, row, column, shrink):
        self.reads.append((row, column))
        if (row, column) in self.broken:
            raise ValueError
        width, height = self.levels[0].chunk_width, self.levels[0].chunk_height
        return shrunk(self.pixels[row * height : (row + 1) * height, column * width : (column + 1) * width], shrink)


def windows_of(slide, windows, wanted):
    return {
        (block.row + i, block.column + j): block.pixels[i * windows.step :, j * windows.step :][
            : windows.size, : windows.size
        ]
        for block in read_blocks(slide, windows, wanted)
        for i, j in np.argwhere(block.ready)
    }


@given(st.integers(8, 90), st.integers(8, 90), st.integers(9, 70), st.integers(0, 99))
def test_windows_are_exact_crops_with_each_chunk_decoded_once_and_damage_kept_local(width, height, size, seed):
    random = np.random.default_rng(seed)
    row, column = int(random.integers(300 // height)), int(random.integers(400 // width))
    slide = Slide(Path("a"), Counting(NOISE, (width, height), [(row, column)]), 1.0)
    windows = Windows(step := -(-size // 2), step, size)
    wanted = random.random(windows.shape_within(slide)) < 0.6
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_BLOCK_PX", 100)
        found = windows_of(slide, windows, wanted)
    damage = np.zeros(NOISE.shape[:2], bool)
    damage[row * height : (row + 1) * height, column * width : (column + 1) * width] = True
    crops = {(i, j): np.s_[i * step : i * step + size, j * step : j * step + size] for i, j in np.argwhere(wanted)}
    assert set(found) == {cell for cell, crop in crops.items() if not damage[crop].any()}
    assert all(np.array_equal(pixels, NOISE[crops[cell]]) for cell, pixels in found.items())
    assert set(Counter(slide.source.reads).values()) == {1}


@pytest.mark.parametrize("step_px", [16, 31, 33, 39, 62, 67])
def test_resampled_windows_stay_in_place_whatever_else_is_wanted(tmp_path, step_px):
    y, x = np.mgrid[:700, :4600]
    waves = np.dstack([128 + 100 * np.sin(x / 60), 128 + 100 * np.sin(y / 60), 0 * x]).round().astype(np.uint8)
    with open_slide(write_tiff(tmp_path / "a.tif", waves, levels=(1, 4))) as slide:
        windows = Windows(step_px, 16, 32)
        everything = windows_of(slide, windows, np.ones(windows.shape_within(slide), bool))
        some = windows_of(slide, windows, np.random.default_rng(0).random(windows.shape_within(slide)) < 0.02)
    assert some and all(np.array_equal(pixels, everything[cell]) for cell, pixels in some.items())
    for (i, j), pixels in everything.items():
        centre = 128 + 100 * np.sin((np.array([j + 1, i + 1]) * step_px - 0.5) / 60)
        assert abs(pixels[15:17, 15:17, :2].mean((0, 1)) - centre).max() < 1.7 * step_px / 32 + 1  # half a pixel


def test_a_thumbnail_never_holds_a_slide_without_a_pyramid_whole(monkeypatch):
    monkeypatch.setattr(blocks, "cores", lambda: 2)
    monkeypatch.setattr(blocks, "_BLOCK_PX", 512)
    pixels = np.broadcast_to(np.uint8(9), (12_000, 12_000, 3))
    tracemalloc.start()
    thumbnail, _ = read_thumbnail(Slide(Path("a"), Counting(pixels, (512, 512)), 0.5), 32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (thumbnail == 9).all() and peak < pixels.size / 20


def test_damage_in_a_coarse_level_hides_no_tissue(tmp_path):
    path = write_tiff(tmp_path / "a.tif", pixels := tissue(800, 640), levels=(1, 4), compression="jpeg")
    corrupt(path, 0, page=1)
    with open_slide(path) as slide:
        thumbnail, unreadable = read_thumbnail(slide, 8)
    assert len(slide.damaged_chunks) == 1 and not unreadable.any()
    assert abs(thumbnail - block_means(pixels, 8)).mean() < 3
