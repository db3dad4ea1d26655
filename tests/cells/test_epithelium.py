import numpy as np
import pytest
import shapely
import tifffile
from making import box, feature, write_geojson
from scipy import ndimage
from typer.testing import CliRunner

from trigone.cells.epithelium import EPITHELIUM_MARGIN_UM, epithelium_probability
from trigone.cells.model import find_cell_model
from trigone.cli import app
from trigone.core.blocks import blocks
from trigone.core.errors import ImageError, InputError

SIDE_UM = 200


def section(seed, mpp):
    """Four discs of keratin, two of which also hold actin and are not epithelium; so no one threshold will do."""
    random = np.random.default_rng(seed)
    centres = random.permutation([(50, 50), (50, 150), (150, 50), (150, 150)]) + random.uniform(-8, 8, (4, 2))
    discs = shapely.buffer(shapely.points(centres), random.uniform(18, 38, 4))
    y, x = (np.indices([round(SIDE_UM / mpp)] * 2) + 0.5) * mpp
    truth, mimic = (shapely.contains_xy(shapely.union_all(part), x, y) for part in (discs[:2], discs[2:]))
    light = ndimage.gaussian_filter(np.stack([truth | mimic, mimic]).astype(float), (0, 1 / mpp, 1 / mpp))
    return random.poisson(3 + 20 * light).astype(np.uint16), truth, discs[:2]


def write(folder, seed, label="Tumor", *, region=True, mask=False):
    pixels, truth, discs = section(seed, 0.5)
    metadata = {"Channel": {"Name": ["SMA", "PanCK"]}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(folder / f"{seed}.ome.tif", pixels[::-1], metadata=metadata)
    if mask:
        tifffile.imwrite(folder / f"{seed}_mask.tif", truth.astype(np.uint8))
        return
    shapes = [feature((2 * shapely.get_coordinates(disc)).tolist(), label=label) for disc in discs]
    write_geojson(folder / f"{seed}.geojson", *shapes, *[feature(box(0, 0, 400, 400), label="Region*")] * region)


def train(folder, *arguments):
    fixed = "train", "cells", folder, "--out", folder / "model", "--target", "epithelium", "--steps", 40
    return CliRunner().invoke(app, list(map(str, fixed + arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("epithelium")
    for seed in range(4):
        write(folder, seed, "Nest", mask=seed == 1)
    said = train(folder, "--channel", "PanCK", "--channel", "SMA", "--role", "Nest=epithelium")
    return find_cell_model(folder / "model", kind="epithelium"), said


@pytest.mark.parametrize("mpp", [0.65, 1.3])
def test_planted_epithelium_is_found_at_another_resolution(trained, mpp):
    model, said = trained
    assert model.channels == ("PanCK", "SMA") and "Dice is 0.9" in said
    pixels, truth, _ = section(9, mpp)
    probability = epithelium_probability(pixels, mpp, model)
    assert probability.dtype == np.float32
    assert 2 * (truth & (probability > 0.5)).sum() / (truth.sum() + (probability > 0.5).sum()) > 0.93


def test_a_negative_slide_has_none(trained):
    assert epithelium_probability(np.random.default_rng(0).poisson(3, (2, 90, 90)), 1, trained[0]).max() < 0.5


@pytest.mark.parametrize("mpp", [0.9, 1.3, 2.9])
def test_blocks_with_the_margin_give_the_whole(trained, mpp):
    pixels = np.tile(section(9, mpp)[0], 2)
    whole = epithelium_probability(pixels, mpp, trained[0])
    for block in blocks(whole.shape, round(131 / mpp), int(EPITHELIUM_MARGIN_UM / mpp)):
        part = epithelium_probability(pixels[:, *block.outer], mpp, trained[0])
        np.testing.assert_allclose(part[block.inner_of_outer], whole[block.inner], atol=1e-4)


def test_images_that_do_not_fit_are_refused(trained):
    with pytest.raises(ImageError, match='reads "PanCK" and "SMA"'):
        epithelium_probability(np.zeros((3, 9, 9)), 1, trained[0])
    with pytest.raises(ImageError, match="3 µm or finer"):
        epithelium_probability(np.zeros((2, 9, 9)), 8, trained[0])


@pytest.mark.parametrize(
    ("label", "region", "channels", "words"),
    [
        ("Tumor", True, [], "needs its markers"),
        ("Tumor", True, ["--channel", "CK7"], 'has no channel "CK7"'),
        ("Tumor", False, ["--channel", "PanCK"], "Annotate stroma too"),
        ("Non-epithelium", True, ["--channel", "PanCK"], "no annotated epithelium"),
        (None, False, ["--channel", "PanCK"], "no classified area"),
    ],
)
def test_unusable_training_data_are_refused(tmp_path, label, region, channels, words):
    write(tmp_path, 0, label, region=region)
    with pytest.raises(InputError, match=words):
        train(tmp_path, *channels)
