import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shapely
from making import box, corrupt, feature, tissue, trigone, write_geojson, write_tiff
from PIL import Image

from trigone import he, segment_slides
from trigone.core.errors import InputError
from trigone.core.tissue import class_colours
from trigone.io import read_tissue_map

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def batch(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("batch")
    pixels = np.pad(tissue(640, 512), [(0, 0), (0, 384), (0, 0)], constant_values=244)
    write_tiff(folder / "good [1].ome.tif", pixels, compression="jpeg")
    corrupt(write_tiff(folder / "damaged.tif", pixels, compression="jpeg"), 10)
    write_tiff(folder / "blank.tif", np.full_like(pixels, 240))
    write_tiff(folder / "unscaled.tif", pixels, None)
    (folder / "cut.tif").write_bytes((folder / "damaged.tif").read_bytes()[:20_000])
    return folder / "out", trigone(
        "segment", *sorted(folder.glob("*.tif")), folder / "absent.svs", "--model", model, "--out", folder / "out"
    )


def test_each_bad_slide_gets_one_message_and_a_row_and_the_rest_go_on(batch):
    out, done = batch
    reasons = pd.read_csv(out / "exclusions.csv", index_col="image")["reason"]
    assert done.returncode == 1 and done.stderr.count("Error:") == len(reasons) == 4
    for name, told in {"blank": "no tissue", "unscaled": "--mpp", "cut": "cut short", "absent": "missing"}.items():
        assert told in reasons[name] and reasons[name] in done.stderr
    table = pd.read_csv(out / "biomarkers.csv", index_col="image")
    assert table[["corrupt_tiles", "unreadable_cells"]].to_dict("index") == {
        "damaged": {"corrupt_tiles": 1, "unreadable_cells": 25},
        "good [1]": {"corrupt_tiles": 0, "unreadable_cells": 0},
    }
    assert "1 stored tile(s) could not be decoded" in done.stdout


def test_the_outputs_agree_with_each_other_and_name_the_model(batch):
    folder = batch[0] / "good [1]"
    tissue_map, row = read_tissue_map(folder / "tissue_map.ome.tif"), pd.read_csv(folder / "biomarkers.csv").iloc[0]
    labels = tissue_map.labels
    assert (
        labels.shape == (15, 31)
        and (tissue_map.probabilities[-1, :, 20:] == 1).all()
        and (labels[5:10, 5:15] < 4).all()
    )
    assert row["TFS"] == pytest.approx((labels == 0).sum() / (labels < 4).sum())
    features = json.loads((folder / "tissue.geojson").read_text())["features"]
    y, x = np.indices(labels.shape) * 32 + 32
    shown = {colour for _, colour in Image.open(folder / "overview.png").crop((600, 60, 1140, 330)).getcolors(10**6)}
    assert len(features) > 1
    for each in features:
        name = each["properties"]["classification"]["name"]
        assert (
            shapely.contains_xy(shapely.geometry.shape(each["geometry"]), x, y)
            == (labels == tissue_map.classes.index(name))
        ).all()
        assert class_colours([name])[0] in shown and each["properties"]["metadata"]["trained_on"] == "nothing at all"
    assert (
        row["trained_on"] == tissue_map.trained_on == "nothing at all"
        and "trained on nothing at all" in batch[1].stdout
    )


def test_an_outline_replaces_detection_with_its_holes_and_ignored_areas(tmp_path, model):
    slide = write_tiff(tmp_path / "pale.tif", np.full((320, 320, 3), 240, np.uint8))
    outline = write_geojson(
        tmp_path / "o.geojson",
        feature(box(16, 16, 208, 208), box(80, 80, 112, 112)),
        feature(box(0, 0, 48, 48), label="Ignore*"),
    )
    segment_slides([slide], he.find_model(model), tmp_path / "out", outline=outline)
    expected = np.zeros((9, 9), bool)
    expected[:6, :6] = True
    expected[2, 2] = expected[0, 0] = False
    assert (read_tissue_map(tmp_path / "out/pale/tissue_map.ome.tif").probabilities[-1] == ~expected).all()


def test_two_slides_of_one_name_are_refused(tmp_path, model):
    with pytest.raises(InputError, match="share one results folder"):
        segment_slides([tmp_path / "a/s.svs", tmp_path / "b/s.svs"], he.find_model(model), tmp_path / "out")


def test_a_model_that_is_not_there_is_one_message(tmp_path):
    done = trigone("segment", tmp_path / "a.svs", "--model", tmp_path / "m", "--out", tmp_path / "out")
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1 and "trigone train tissue" in done.stderr


@pytest.mark.parametrize("command", [[], ["segment"], ["train", "tissue"]])
def test_help_loads_no_heavy_library(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "trigone", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"torch", "numpy", "pandas", "matplotlib", "cv2", "scipy"}
