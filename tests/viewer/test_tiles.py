"""Tiles against the pixels that were written, and what the viewer keeps in memory."""

import gc
import io
import shutil
import threading
import weakref

import numpy as np
import psutil
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from making import block_means, corrupt, tissue, write_study, write_tiff
from PIL import Image

from trigone.io.slides.formats import open_slide
from trigone.viewer.cache import Cache
from trigone.viewer.session import OPEN_IMAGES, ViewerSession
from trigone.viewer.slide_picture import SlidePicture


def level(picture, downsample):
    columns, rows = (-(-side // (picture.tile_px * downsample)) for side in picture.size_px)
    return np.vstack([np.hstack([picture.tile(downsample, x, y) for x in range(columns)]) for y in range(rows)])


@pytest.mark.parametrize(
    "layout", [{"levels": (1, 4)}, {"tile": (240, 240)}, {"tile": (64, 176)}, {"tile": None, "rowsperstrip": 7}]
)
def test_every_level_is_the_slides_own_pixels(tmp_path, layout):
    pixels = tissue(800, 640)
    picture = SlidePicture(open_slide(write_tiff(tmp_path / "a.tif", pixels, **layout)), Cache(5))
    assert np.array_equal(level(picture, 1), pixels)
    for downsample in (2, 4, 8, 32):
        assert np.abs(level(picture, downsample) - block_means(pixels, downsample)).max() <= 2
    assert level(picture, 1024).shape == (1, 1, 3)


def test_a_real_slide_is_as_openslide_reads_it(shared):
    import openslide

    path = shared / "data/he/slides/cmu-1-small-region.svs"
    with openslide.OpenSlide(path) as peer:
        expected = np.asarray(peer.read_region((0, 0), 0, peer.dimensions))[..., :3]
    picture = SlidePicture(open_slide(path), Cache(5))
    assert np.abs(level(picture, 1).astype(int) - expected).mean() < 0.5
    assert np.abs(level(picture, 4)[:741, :555] - block_means(expected, 4)).mean() < 2


def test_a_damaged_chunk_is_grey_and_costs_no_other(tmp_path):
    corrupt(path := write_tiff(tmp_path / "a.tif", tissue(800, 640), compression="zlib"), 1)
    expected = tissue(800, 640).copy()
    expected[:128, 128:256] = 128
    assert np.array_equal(level(SlidePicture(open_slide(path), Cache(5)), 1), expected)


def test_a_slides_label_is_never_shown(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.svs") as tiff:
        tiff.write(
            np.full((640, 800, 3), 200, np.uint8), tile=(128, 128), description="Aperio Image\n|MPP = 2", metadata=None
        )
        for name in ("thumbnail", "label", "macro"):
            tiff.write(np.zeros((160, 200, 3), np.uint8), description=f"Aperio Image\n{name} 200x160", metadata=None)
    picture = SlidePicture(open_slide(path), Cache(5))
    assert {level(picture, 2**power).min() for power in range(11)} == {200}


def test_channels_add_up_in_their_colours_and_ranges(client, study):
    query = {"image": "section", "downsample": 1, "column": 1, "row": 0, "inks": "0,0000ff,10,110;1,ff8000,0,200;"}
    found = np.asarray(Image.open(io.BytesIO(client.get("tile", params=query).content)))
    nuclei, keratin = tifffile.imread(study / "section.ome.tif")[:2, :, 512:1024, None].astype(float)
    expected = ((nuclei - 10) / 100).clip(0, 1) * [0, 0, 255] + (keratin / 200).clip(0, 1) * [255, 128, 0]
    assert np.abs(found - expected).mean() < 3 < expected.mean() / 3


@pytest.mark.slow
def test_only_a_few_slides_stay_open(tmp_path):
    first, names = write_tiff(tmp_path / "first.tif", tissue(800, 640)), [f"s{n}" for n in range(3 * OPEN_IMAGES)]
    rows = [{"patient": name, "path": shutil.copy(first, tmp_path / f"{name}.tif")} for name in names]
    library, pictures = ViewerSession(write_study(tmp_path, rows)), weakref.WeakSet()
    for name in names:
        pictures.add(picture := library.picture(library.results(name))[0])
        picture.tile(64, 0, 0)
    gc.collect()
    assert len(pictures) == OPEN_IMAGES
    assert sum(file.path.startswith(str(tmp_path)) for file in psutil.Process().open_files()) == OPEN_IMAGES


@given(st.lists(st.integers(1, 9)))
def test_the_cache_keeps_the_latest_within_its_budget(sizes):
    cache, alive, latest = Cache(20, len), weakref.WeakValueDictionary(), []
    for size in sizes:
        alive[size] = cache.get(size, lambda size=size: np.zeros(size))
        latest = [*(other for other in latest if other != size), size]
        while sum(latest) > 20:
            latest.pop(0)
        assert set(alive) == set(latest)


def test_threads_that_ask_at_once_share_one_making():
    cache, made, start = Cache(1), [], threading.Barrier(4)

    def ask():
        start.wait()
        cache.get("key", lambda: made.append(threading.Event().wait(0.05)))

    threads = [threading.Thread(target=ask) for _ in range(4)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    assert len(made) == 1
