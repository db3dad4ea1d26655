import cv2
import numpy as np
import pytest
import tifffile
from making import box, feature, write_geojson
from typer.testing import CliRunner

from trigone.cells import find_cell_model, segment
from trigone.cells.levels import OFFSET_UNIT_PX
from trigone.cells.train.evaluation import Matches, match_nuclei
from trigone.cells.train.fit_nuclei import target_maps
from trigone.cells.train.read_nuclei import read_nuclei
from trigone.cells.train.sources import find_pairs, read_each
from trigone.cli import app
from trigone.core.errors import InputError
from trigone.core.progress import silent


def train(*arguments):
    return CliRunner().invoke(app, ["train", "cells", *map(str, arguments)], catch_exceptions=False).output


def squares(seed=0):
    """36 squares of 10 px, as an image and its labels, with each one's outline."""
    labels, outlines = np.zeros((144, 144), np.uint16), []
    for number, place in enumerate(np.ndindex(6, 6), 1):
        y, x = 24 * np.array(place) + np.random.default_rng([seed, number]).integers(4, 10, 2)
        labels[y : y + 10, x : x + 10] = number
        outlines.append(feature(box(int(x), int(y), int(x) + 10, int(y) + 10)))
    noise = np.random.default_rng(seed).normal(300, 20, labels.shape)
    return (noise + 1000 * (labels > 0)).astype(np.uint16), labels, outlines


def read(*paths, channels=()):
    return read_each(find_pairs(paths), lambda pair, image: read_nuclei(pair, image, channels), None, silent)


@pytest.mark.slow
def test_fine_tuning_learns_how_the_user_outlines(tmp_path):
    def generous(labels):
        return cv2.dilate(labels, np.ones((7, 7)))

    for seed in range(3):
        image, labels, _ = squares(seed)
        tifffile.imwrite(tmp_path / f"patient{seed}.tif", image)
        cv2.imwrite(str(tmp_path / f"patient{seed}_mask.png"), generous(labels))
    said = train(tmp_path, "--out", tmp_path / "model", "--steps", 50, "--trained-on", "our <b>squares")
    image, labels, _ = squares(9)
    assert match_nuclei(generous(labels), segment(image)).f1 < 0.1
    assert match_nuclei(generous(labels), segment(image, model=tmp_path / "model")).f1 > 0.9
    assert "36 nuclei of 1 image kept out" in said and "did not help" not in said
    assert find_cell_model(tmp_path / "model").trained_on.endswith("then on our <b>squares")
    card = (tmp_path / "model/README.md").read_text(encoding="utf-8")
    assert "72 outlined nuclei in 2 images" in card and "<b>" not in card and "patient0" not in card


def test_every_layout_gives_the_same_nuclei(tmp_path):
    image, labels, outlines = squares()
    for folder in ("set/images", "set/labels"):
        (tmp_path / folder).mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "set/images/a.png"), np.dstack([image] * 3))
    cv2.imwrite(str(tmp_path / "set/labels/a.png"), np.uint8(255) * (labels > 0))
    tifffile.imwrite(
        tmp_path / "b.ome.tif", np.stack([0 * image, image]), metadata={"Channel": {"Name": ["CD8", "DAPI"]}}
    )
    write_geojson(tmp_path / "b.geojson", feature(box(0, 0, 144, 144)), *outlines)
    tifffile.imwrite(tmp_path / "c.tif", image)
    tifffile.imwrite(tmp_path / "c_labels.tif", labels.astype(np.uint32) * 100_000)
    images = read(tmp_path / "set", tmp_path / "c.tif") + read(tmp_path / "b.ome.tif", channels=["dapi"])
    assert len(images) == 3
    for (field,) in images:
        assert (field.image == image).all() and ((field.labels > 0) == (labels > 0)).all()
        assert match_nuclei(labels, field.labels) == Matches(36, 36, 36)


def test_nothing_is_learnt_outside_regions_or_where_ignored(tmp_path):
    image, labels, outlines = squares()
    tifffile.imwrite(tmp_path / "a.tif", image)
    marks = feature(box(0, 0, 144, 48), label="Region*"), feature(box(0, 0, 24, 24), label="Ignore*")
    write_geojson(tmp_path / "a.geojson", *marks, *outlines[:12])
    ((field,),) = read(tmp_path)
    expected = labels[: len(field.labels)].astype(int)
    expected[48:] = expected[:24, :24] = -1
    assert (field.labels == expected).all()


def test_scattered_outlines_are_not_taken_for_complete(tmp_path):
    image, _, outlines = squares()
    tifffile.imwrite(tmp_path / "a.tif", image)
    write_geojson(tmp_path / "a.geojson", *outlines[::7])
    with pytest.raises(InputError, match=r"a\.geojson seems to leave out most"):
        train(tmp_path / "a.tif", "--out", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_every_faulty_image_is_named_at_once(tmp_path):
    image, labels, _ = squares()
    cases = {
        "small": (image, labels[::2, ::2], "of 72 × 72 px"),
        "empty": (image, 0 * labels, "outlines no nucleus"),
        "inverted": (2000 - image, labels, "no brighter"),
        "stack": (np.stack([image, image]), labels, "With --channel, choose from"),
    }
    for name, (pixels, mask, _) in cases.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
        tifffile.imwrite(tmp_path / f"{name}_mask.tif", mask)
    (tmp_path / "cut.png").write_bytes(cv2.imencode(".png", image)[1][:200])
    write_geojson(tmp_path / "cut.geojson")
    with pytest.raises(InputError) as caught:
        read(tmp_path)
    for name, words in ({name: case[2] for name, case in cases.items()} | {"cut": "damaged"}).items():
        assert any(line.startswith((name, f"The nuclei of {name}")) and words in line for line in caught.value.problems)
    (tmp_path / "alone").mkdir()
    with pytest.raises(InputError, match="no image with outlines"):
        read(tmp_path / "alone")


def test_target_offsets_lead_to_each_centre():
    labels = squares()[1].astype(np.int32)
    maps = target_maps(labels)
    for number in (1, 20):
        pixels = np.argwhere(labels == number)
        assert np.allclose(pixels + OFFSET_UNIT_PX * maps[1:3, labels == number].T, pixels.mean(0))
