import re
import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pylibCZIrw import czi

from trigone.core.errors import ImageError
from trigone.io.multiplex.formats import open_multiplex
from trigone.io.multiplex.image import channel_names

PIXELS = np.random.default_rng(0).integers(1, 60_000, (3, 150, 210), np.uint16)
NAMES, EVERYTHING = ["CD8", "DAPI", "PanCK"], (slice(None), slice(None))
OME = {"axes": "CYX", "Channel": {"Name": NAMES}} | {f"PhysicalSize{axis}": 500 for axis in "XY"}
OME |= {f"PhysicalSize{axis}Unit": "nm" for axis in "XY"}
GREY = {"photometric": "minisblack"}


def write_czi(path, scenes):
    """Mosaics of two tiles, from a negative origin, with a gap between scenes."""
    with czi.create_czi(str(path)) as file:
        for scene, pixels in enumerate(scenes):
            for channel, plane in enumerate(pixels):
                for left, right in ((0, 120), (120, 210)):
                    tile = np.ascontiguousarray(plane[:, left:right, None])
                    file.write(tile, (left - 70 + 400 * scene, -30), {"C": channel}, scene=scene)
        file.write_metadata(channel_names=dict(enumerate(NAMES)), scale_x=0.5e-6, scale_y=0.5e-6)


def write_qptiff(path):
    def page(kind, more=""):
        tags = f"<ImageType>{kind}</ImageType>{more}"
        description = (
            f'<?xml version="1.0"?><PerkinElmer-QPI-ImageDescription>{tags}</PerkinElmer-QPI-ImageDescription>'
        )
        return {"description": description, "software": "PerkinElmer-QPI", "metadata": None}

    with tifffile.TiffWriter(path) as tiff:
        for name, plane in zip(NAMES, PIXELS, strict=True):
            named = page("FullResolution", f"<Name>Opal 570</Name><Biomarker>{name}</Biomarker>")
            tiff.write(plane, resolution=(2e4, 2e4), resolutionunit="centimeter", compression="lzw", **named)
        for kind in ("Thumbnail", "Overview", "Label"):
            tiff.write(np.zeros((20, 30, 3), np.uint8), **page(kind))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multiplex")
    tifffile.imwrite(folder / "tiles.ome.tif", PIXELS, tile=(64, 48), compression="zlib", metadata=OME, **GREY)
    tifffile.imwrite(folder / "plain.ome.tif", PIXELS, byteorder=">", metadata=OME, **GREY)
    samples = {"planarconfig": "contig", "rowsperstrip": 7, "compression": "lzw", "metadata": None}
    tifffile.imwrite(folder / "samples.tif", PIXELS.transpose(1, 2, 0), **samples, **GREY)
    tifffile.imwrite(folder / "planes.tif", PIXELS, **samples | {"planarconfig": "separate"}, **GREY)
    imagej = {"axes": "CYX", "unit": "um", "Labels": NAMES}
    tifffile.imwrite(folder / "imagej.tif", PIXELS, imagej=True, resolution=(2, 2), metadata=imagej)
    write_qptiff(folder / "scan.qptiff")
    write_czi(folder / "mosaic.czi", [PIXELS])
    return sorted(folder.iterdir())


@given(top=st.integers(0, 149), left=st.integers(0, 209), height=st.integers(1, 200), width=st.integers(1, 250))
def test_any_window_of_any_layout(files, top, left, height, width):
    window = slice(top, top + height), slice(left, left + width)
    for path in files:
        with open_multiplex(path) as image:
            np.testing.assert_array_equal(image.read(window, [2, 0]), PIXELS[[2, 0]][:, *window], path.name)


def test_names_sizes_and_downsampling(files):
    for path in files:
        with open_multiplex(path) as image:
            assert image.shape == (150, 210)
            means = PIXELS[1, 8:40, 16:80].reshape(8, 4, 16, 4).mean(axis=(1, 3))
            np.testing.assert_allclose(image.read(np.s_[8:40, 16:80], [1], downsample=4)[0], means, atol=0.51)
            assert image.read(EVERYTHING, [0], downsample=4).shape == (1, 38, 53)
            if path.stem in ("samples", "planes"):
                assert image.channels == ["Channel 1", "Channel 2", "Channel 3"]
                with pytest.raises(ImageError, match=r"pixel size.*--mpp"):
                    image.mpp  # noqa: B018
            else:
                assert (image.channels, image.mpp) == (NAMES, pytest.approx(0.5))


def test_a_pyramid_is_used_where_it_exists(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "pyramid.ome.tif") as tiff:
        tiff.write(PIXELS, subifds=1, metadata=OME, **GREY)
        tiff.write(np.full((3, 75, 105), 7, np.uint16), subfiletype=1, **GREY)
    with open_multiplex(path) as image:
        assert [np.unique(image.read(EVERYTHING, [1], factor)).tolist() for factor in (2, 8)] == [[7], [7]]


@pytest.mark.parametrize("name", ["scenes.czi", "scenes.ome.tif"])
def test_a_scene_must_be_chosen(tmp_path, name):
    scenes = [PIXELS, PIXELS[:, ::-1] // 2]
    if name.endswith("czi"):
        write_czi(tmp_path / name, scenes)
    else:
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            for pixels, title in zip([*scenes, PIXELS], ["left", "right", "label"], strict=True):
                tiff.write(pixels, metadata=OME | {"Name": title}, **GREY)
    with pytest.raises(ImageError, match="holds 2 scenes"):
        open_multiplex(tmp_path / name)
    for region, pixels in zip("12", scenes, strict=True):
        with open_multiplex(tmp_path / name, region=region) as image:
            np.testing.assert_array_equal(image.read(EVERYTHING, range(3)), pixels)


def test_bad_files_are_named(tmp_path, files):
    for path in files:
        (cut := tmp_path / path.name).write_bytes(path.read_bytes()[:70_000])
        with pytest.raises(ImageError, match=path.name), open_multiplex(cut) as image:
            image.read(EVERYTHING, range(len(image.channels)))
    tifffile.imwrite(stack := tmp_path / "z.ome.tif", np.stack([PIXELS] * 2), metadata={"axes": "ZCYX"}, **GREY)
    with pytest.raises(ImageError, match="focal planes"):
        open_multiplex(stack)


@pytest.mark.parametrize(
    ("name", "channels", "mpp"),
    [
        ("czi_aics/mosaic_test.czi", ["EGFP"], 1.0833),
        ("czi_aics/s_1_t_1_c_1_z_1.czi", ["Bright"], 1.0833),
        ("czi_aics/tiles.czi", ["Ch1", "T PMT"], 0.8303),
        ("dapi_cycif_105/105.tif", 1, 0.65),
        ("inform_fihc4/*component_data.tif", ["Alexa 594", "Cy3", "Cy5", "DAPI", "FITC"], 0.4971),
        ("inform_*/*seg_maps.tif", ["TissueClassMap", "Nucleus", "Cytoplasm", "Membrane"], None),
        ("mif_breast_csm/*.tif", ["DAPI", "PDL1", "GZMB", "PD1", "CK-EPCAM", "CD8a", "FOXP3"], None),
        ("mif_lymphoid_sp/input.tiff", 5, None),
        ("ometiff_small/cells-2c.ome.tif", 2, 0.25),
        ("ometiff_small/rename_test.ome.tiff", 2, 0.325),  # its XML describes 19 channels
        ("qptiff_pathml/small_vectra.qptiff", ["DAPI", "FITC", "Cy3"], 0.4965),
    ],
)
def test_public_images(shared, name, channels, mpp):
    paths = list((shared / "data/mif").glob(name))
    assert paths
    for path in paths:
        with open_multiplex(path) as image:
            assert channels in (image.channels, len(image.channels))
            assert (image.pixel_um and image.mpp) == (mpp and pytest.approx(mpp, abs=1e-4))
            pixels = image.read(EVERYTHING, range(len(image.channels)))
        if path.suffix == ".czi":
            with czi.open_czi(str(path)) as file:
                np.testing.assert_array_equal(pixels[0], file.read()[..., 0])
        else:
            np.testing.assert_array_equal(pixels.squeeze(), tifffile.imread(path))


@given(st.lists(st.sampled_from(["", "CD8", "CD8 #2", "CD8 #2 #3", "Channel 1", "Channel 2"]), max_size=6))
def test_no_two_channels_have_one_name(names):
    assert len(set(channel_names(names, len(names)))) == len(names)


def test_a_sound_file_is_read_or_called_unsupported(tmp_path, files):
    with open_multiplex(shutil.copy(files[1], tmp_path / "czi_named.tif")) as image:
        assert image.channels == NAMES
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "jbig.tif", PIXELS[0], compression="zlib")
    with tifffile.TiffFile(tmp_path / "jbig.tif", mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    stored = files[1].read_bytes()
    for name, field, code in [("floats.czi", 2, 8), ("lzw.czi", 18, 2)]:  # of a directory entry: Bgr96Float, and LZW
        patched = bytearray(stored)
        for entry in re.finditer(rb"DV\x01\0\0\0", stored):
            patched[entry.start() + field] = code
        (tmp_path / name).write_bytes(patched)
    for name in ("a.png", "jbig.tif", "floats.czi", "lzw.czi"):
        with pytest.raises(ImageError, match="does not support") as refusal, open_multiplex(tmp_path / name) as image:
            image.read(EVERYTHING, [0])
        assert "damaged" not in str(refusal.value)
