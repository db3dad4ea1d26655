import struct

import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from making import block_means, tissue, write_tiff

from trigone.io import open_slide
from trigone.io.lengths import leading_number
from trigone.io.slides.thumbnail import read_thumbnail
from trigone.io.tiff_kinds import is_irregular_aperio

PIXELS = tissue(800, 640)


def write_svs(path, mpp=b"0.4845", tail=b"", steps=(1, 4, 16), **options):
    """A pyramid, a thumbnail and a label, in Aperio's order."""
    description = b"Aperio Image Library v12\n800x640|AppMag = 20|MPP = " + mpp + tail
    with tifffile.TiffWriter(path, **options) as tiff:
        for step in steps:
            level = block_means(PIXELS, step).round().astype(np.uint8)
            tiff.write(level, tile=(32, 32), compression="zlib", description=description, metadata=None)
            if step == 1:
                tiff.write(PIXELS[::10, ::10], description=description, metadata=None)
        tiff.write(np.zeros((320, 400, 3), np.uint8), description="Aperio\nlabel", subfiletype=1, metadata=None)
    return path


def empty_tiles(path, page, indices):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tag = tiff.pages[page].tags["TileByteCounts"]
        tag.overwrite([0 if index in indices else size for index, size in enumerate(tag.value)])


def read(path, downsample):
    with open_slide(path) as slide:
        pixels, unreadable = read_thumbnail(slide, downsample)
    assert not unreadable.any()
    return pixels.astype(int)


def by_openslide(path, level):
    with openslide.OpenSlide(path) as slide:
        rgba = np.asarray(slide.read_region((0, 0), level, slide.level_dimensions[level]))
    return np.where(rgba[..., 3:] > 127, rgba[..., :3], 255)


@pytest.mark.parametrize("page", [2, 3])
def test_empty_tiles_above_level_0_are_repainted_as_openslide_does(tmp_path, page):
    path = write_svs(tmp_path / "a.svs")
    empty_tiles(path, page, {0, 3, 16, 17, 34})  # the last is a corner that the level only partly fills
    for level, step in ((1, 4), (2, 16)):
        assert abs(read(path, step) - block_means(PIXELS, step)).max() <= 1.5
        assert abs(read(path, step) - by_openslide(path, level)).mean() < 2
    assert abs(read(path, 8) - block_means(PIXELS, 8)).max() <= 1.5


def test_a_level_of_no_whole_factor_is_repainted_in_place(tmp_path):
    path = write_svs(tmp_path / "a.svs", steps=(1, 2, 5))
    empty_tiles(path, 3, range(20))
    ours, openslides = (abs(each - block_means(PIXELS, 5)).mean() for each in (read(path, 5), by_openslide(path, 2)))
    assert ours < openslides + 0.1


def test_an_empty_tile_at_level_0_is_glass_at_every_level(tmp_path):
    path = write_svs(tmp_path / "a.svs")
    empty_tiles(path, 0, {10 * 25 + 12})
    expected = PIXELS.copy()
    expected[320:352, 384:416] = 255
    assert PIXELS[320:352, 384:416].mean() < 220
    for step in (1, 4, 16):
        assert abs(read(path, step) - block_means(expected, step)).max() <= 1.5
    assert (by_openslide(path, 1)[82:86, 98:102] == 255).all()


@pytest.mark.parametrize(
    ("mpp", "tail", "irregular"),
    [
        (b"0.4845", b"|Date = 01/02/03", False),
        (b"0,4845", b"|User = Ren\xe9", False),
        (b"4.845e-01", b"", True),
        (b"4,845E-001", b"|Left = 3", True),
        (b"0.4845", b"|Duration = \x81\x8d\xff", True),
    ],
)
def test_the_pixel_size_is_read_however_it_is_written(tmp_path, mpp, tail, irregular):
    path = write_svs(tmp_path / "a.svs", mpp, tail)
    with open_slide(path) as slide:
        assert slide.mpp == pytest.approx(0.4845)
        assert [level.downsample for level in slide.source.levels] == [1, 4, 16]
    assert is_irregular_aperio(path) == irregular


@given(st.floats(0.05, 10), st.sampled_from(["{!r}", "{:.17e}", "{:.17E}"]), st.sampled_from(".,"))
def test_a_stated_number_survives_any_spelling(value, form, mark):
    assert leading_number(f" {form.format(value).replace('.', mark)} µm") == value


@pytest.mark.parametrize(("unit", "size"), [("micron", 0.5), ("microns", 0.5), ("nm", 500), ("mm", 0.0005)])
def test_imagejs_units(tmp_path, unit, size):
    tifffile.imwrite(
        path := tmp_path / "a.tif", PIXELS, imagej=True, resolution=(1 / size,) * 2, metadata={"unit": unit}
    )
    with open_slide(path) as slide:
        assert slide.mpp == pytest.approx(0.5)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "byteorder": ">"}])
def test_only_slides_with_empty_tiles_are_irregular(tmp_path, options):
    path = write_svs(tmp_path / "a.svs", **options)
    assert not is_irregular_aperio(path) and not is_irregular_aperio(write_tiff(tmp_path / "a.tif", PIXELS))
    empty_tiles(path, 2, {5})
    assert is_irregular_aperio(path)
    for data in (b"", path.read_bytes()[:100], b"II*\0" + struct.pack("<IHI", 8, 0, 8)):  # the last runs in a circle
        path.write_bytes(data)
        assert not is_irregular_aperio(path)
