import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from making import trigone
from PIL import Image

from trigone import he
from trigone.core.errors import ImageError, InputError
from trigone.he.train.presets import PRESETS
from trigone.he.train.read_tiles import Sources
from trigone.he.train.run import train_tissue
from trigone.he.train.sources import find_sources
from trigone.simulate.textures import texture

pytestmark = pytest.mark.slow

TINY = replace(
    PRESETS["quick"], architecture="test_resnet", pretrained=False, mpp=2.0, learning_rate=1e-2, step_range=(60, 60)
)
FOLDERS = {"01_TUMOR": "tumour", "MUS": "muscle", "fat": "adipose"}


def write_tiles(folder, names=FOLDERS, seed=0):
    random = np.random.default_rng(seed)
    for label, kind in names.items():
        (folder / label).mkdir(parents=True)
        for number, (y, x) in enumerate(random.integers(220, size=(20, 2))):
            Image.fromarray(texture(kind, 2.0)[y : y + 32, x : x + 32]).save(
                folder / label / f"TCGA-AB-000{number % 5}-01Z-{number}.png"
            )
    return folder


def test_class_folders_train_a_model_that_another_cohort_can_score(tmp_path):
    scored = train_tissue(Sources([write_tiles(tmp_path / "tiles")], 2.0), tmp_path / "m", TINY, trained_on="cartoons")
    assert scored.scores.balanced_accuracy > 0.9 and scored.scores.classes["groups"].tolist() == [1, 1, 1]
    model, card = he.find_model(tmp_path / "m"), (tmp_path / "m/README.md").read_text()
    assert (model.label_classes, model.tile_um) == (("tumour", "muscle", "adipose"), 64)
    assert "ROC AUC" in card and "Confusion" in card and "cartoons" in card and "IFS, TILs will be missing" in card
    assert not any(
        b"TCGA" in file.read_bytes() or str(tmp_path).encode() in file.read_bytes()
        for file in (tmp_path / "m").iterdir()
    )

    other = write_tiles(
        tmp_path / "other", {"Tumor": "tumour", "wall": "muscle", "fat": "tumour", "nerve": "stroma"}, seed=1
    )
    done = trigone("score", tmp_path / "m", other, "--mpp", 2, "--role", "wall=muscle", "--out", tmp_path / "scores")
    recall = pd.read_csv(tmp_path / "scores/scores.csv", index_col="class")["recall"]
    assert recall["tumour"] > 0.9 and recall["muscle"] > 0.9 and recall["adipose"] < 0.1  # its "fat" is tumour
    assert "no class for nerve, so 20 tiles were excluded" in done.stdout


def test_cross_validation_finds_nothing_in_labels_that_only_slides_carry(tmp_path):
    for slide, kind in enumerate(["tumour", "muscle", "adipose", "lymphocytes"] * 2):
        for number in range(6):
            (folder := tmp_path / "tiles" / "ab"[slide // 4] / f"slide{slide}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(texture(kind, 2.0)[30 * number :, 20 * slide :][:32, :32]).save(folder / f"{number}.png")
    scored = train_tissue(
        Sources([tmp_path / "tiles"], 2.0), tmp_path / "m", replace(TINY, step_range=(25, 25)), folds=4, repeats=2
    )
    assert len(scored.scores.balanced_accuracies) == 2 and scored.scores.balanced_accuracy < 0.6
    assert "by slide or patient" in scored.how and scored.scores.confusion.to_numpy().sum() == 48


def test_the_papers_preset_runs_from_the_command_line_and_repeats_from_its_seed(tmp_path):
    tiles = write_tiles(tmp_path / "tiles")
    for out in "ab":
        done = trigone(
            "train",
            "tissue",
            tiles,
            "--mpp",
            0.5,
            "--preset",
            "paper",
            "--from-scratch",
            "--epochs",
            1,
            "--out",
            tmp_path / out,
        )
        assert done.returncode == 0
    assert json.loads((tmp_path / "a/config.json").read_text())["architecture"] == "resnext50_32x4d"
    assert (tmp_path / "a/model.safetensors").read_bytes() == (tmp_path / "b/model.safetensors").read_bytes()


def test_bad_sources_are_refused_and_leave_nothing(tmp_path):
    tiles = write_tiles(tmp_path / "tiles")
    with pytest.raises(InputError, match="--mpp"):
        train_tissue(Sources([tiles]), tmp_path / "m", TINY)
    with pytest.raises(InputError, match="exists already"):
        train_tissue(Sources([tiles], 2.0), tiles, TINY)
    with pytest.raises(InputError, match="has no training data"):
        train_tissue(Sources([tiles / "MUS"], 2.0), tmp_path / "m", TINY)
    (tiles / "MUS/bad.png").write_text("no picture")
    with pytest.raises(ImageError, match=r"bad\.png"):
        train_tissue(Sources([tiles], 2.0), tmp_path / "m", TINY)
    shutil.rmtree(tiles / "MUS"), shutil.rmtree(tiles / "fat")
    with pytest.raises(InputError, match="two classes"):
        train_tissue(Sources([tiles], 2.0), tmp_path / "m", TINY)
    assert [path.name for path in tmp_path.iterdir()] == ["tiles"]


def test_a_table_keeps_a_patients_slides_together(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Patient;Path;Annotations;MPP\n007;a.svs;a.json;0,25\n007;b.svs;b.json;\n8;c.svs;;\n"
    )
    _, slides = find_sources([tmp_path / "t.csv"], mpp=None, slide_pattern=None)
    assert [(slide.group, slide.mpp) for slide in slides] == [("007", 0.25), ("007", None)]


def test_real_tile_names_give_their_slide_only_where_they_hold_it(shared):
    def groups(name):
        return {tile.group for tile in find_sources([shared / "data/he" / name], mpp=0.5, slide_pattern=None)[0]}

    assert groups("tiles_crc") == {None}
    assert groups("tiles_kather2016") <= {f"CRC-Prim-HE-{number:02d}" for number in range(1, 11)}
