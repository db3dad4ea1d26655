import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from making import LABELS, block_means, scaled, tissue, write_model, write_study, write_tiff
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from trigone import distill, he
from trigone.cli import app
from trigone.core.errors import InputError
from trigone.core.progress import silent
from trigone.he.classifier import network_of
from trigone.he.distill import run as distill_model
from trigone.he.distill import student as fitting
from trigone.he.distill.slides import Survey, draw_training_tiles
from trigone.io import open_slide
from trigone.io.slides import blocks
from trigone.nn.compression import work_of
from trigone.simulate.textures import texture
from trigone.study import distill as distilling

pytestmark = pytest.mark.slow


def piece(number):
    y, x = divmod(number, 3)
    return tissue(1400, 1000)[180 + 320 * y :, 220 + 320 * x :][:320, :320]


def segment(path, folder, **options):
    with open_slide(path) as slide:
        return he.segment(slide, he.Classifier(he.find_model(folder), "cpu"), **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model that knows the simulated textures: an untrained one is noise, which nothing smaller can follow."""
    folder, random = tmp_path_factory.mktemp("original"), np.random.default_rng(0)
    network = write_model(folder, trained_on="cartoons").train()
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for corners in random.integers(180, size=(25, 16, 2)):
        tiles = [texture(name, 2.0)[y : y + 64, x : x + 64] for name, (y, x) in zip(LABELS * 4, corners, strict=True)]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(scaled(np.stack(tiles))), torch.arange(16) % 4).backward()
        optimiser.step()
    save_file(network.state_dict(), folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    return [write_tiff(folder / f"secret{number}.tif", piece(number)) for number in range(6)]


@pytest.fixture(scope="module")
def distilled(tmp_path_factory, model, slides):
    folder = tmp_path_factory.mktemp("distilled")
    (folder / "broken.tif").write_bytes(b"no slide")
    arguments = [model, slides[0].parent, folder / "broken.tif", "--held-out", slides[1], "--out", folder / "small"]
    done = CliRunner().invoke(app, ["models", "distill", *map(str, arguments), "--steps=30", "--tiles=200"])
    return folder / "small", done


def test_the_card_gives_the_agreement_that_a_user_would_find(distilled, model, slides):
    folder, done = distilled
    assert done.exit_code == 1 and "broken.tif" in done.stderr and "rest on only" in done.stderr
    chosen = Survey(he.find_model(model), silent)._unless_seen(distilling._slides(slides[1], None)[0])[0].chosen
    of_original, of_distilled = (segment(slides[1], each, chosen=chosen) for each in (model, folder))
    same, card = (of_original.labels == of_distilled.labels)[chosen].mean(), (folder / "README.md").read_text()
    assert same > 0.8 > np.bincount(of_original.labels[chosen]).max() / chosen.sum()
    assert all(f"class to {same:.1%}" in text for text in (card, done.stdout)) and "**Warning.**" in card
    before, after = (pd.Series(he.biomarkers(each.labels, each.classes)) for each in (of_original, of_distilled))
    shifts = pd.read_csv(folder / "shifts.csv", index_col="biomarker")["mean_shift"]
    assert shifts.to_dict() == pytest.approx((after - before).to_dict())
    assert of_distilled.trained_on.startswith("cartoons, then distilled") and "200 unlabelled tiles of 5 slides" in card
    assert not any(b"secret" in file.read_bytes() for file in folder.iterdir())


def test_a_distilled_model_is_its_architecture_with_kernels_of_low_rank(distilled, model, slides, monkeypatch):
    folder, weights = distilled[0], load_file(distilled[0] / "model.safetensors")
    for name in [key.removesuffix(".down.weight") for key in weights if key.endswith(".down.weight")]:
        down, across = weights.pop(f"{name}.down.weight")[..., 0], weights.pop(f"{name}.across.weight")[:, :, 0]
        weights[f"{name}.weight"] = torch.einsum("orx,riy->oiyx", across, down)
    (plain := timm.create_model("test_resnet", num_classes=len(LABELS))).load_state_dict(weights)
    assert work_of(network_of(he.find_model(folder)), 64) <= work_of(plain, 64) / 2
    tiles = np.stack([piece(0)[32 * y :, 32 * x :][:64, :64] for y, x in np.ndindex(9, 9)])
    expected = plain.eval()(scaled(tiles)).softmax(1).detach().numpy().reshape(9, 9, -1)

    monkeypatch.setattr(blocks, "_BLOCK_PX", 100)  # neither blocks nor neighbours affect a tile
    chosen = np.random.default_rng(0).random((9, 9)) < 0.4
    found = segment(slides[0], folder, chosen=chosen).probabilities[:-1, chosen].T
    assert abs(found - expected[chosen]).max() < 1e-3


def test_training_brings_the_distilled_model_nearer_the_original(distilled, model, slides, tmp_path):
    distilling.distill(he.find_model(model), slides, tmp_path / "m", held_out=slides[1:2], steps=1, tiles=200)
    of_original, trained, cut = (
        segment(slides[1], each).probabilities for each in (model, distilled[0], tmp_path / "m")
    )
    assert abs(trained - of_original).mean() < 0.95 * abs(cut - of_original).mean()


def test_distill_takes_a_model_or_its_folder_as_a_path_or_text(model, slides, tmp_path):
    for name, given in {"loaded": he.find_model(model), "path": model, "text": str(model)}.items():
        distill(given, slides[:2], tmp_path / name, steps=1, tiles=16, device="cpu")
    for file in ("model.safetensors", "config.json", "confusion.csv"):
        loaded, *others = ((tmp_path / name / file).read_bytes() for name in ("loaded", "path", "text"))
        assert others == [loaded, loaded]


def test_another_kind_of_model_labels_tiles_for_an_intermediate_network(tmp_path, slides, monkeypatch):
    small = replace(fitting._QUICK, architecture="test_resnet", mpp=4.0)
    monkeypatch.setattr(fitting, "_QUICK", small)
    network = write_model(tmp_path / "t", architecture="test_efficientnet", input_px=63, tile_um=126)
    seen = []
    monkeypatch.setattr(
        distill_model, "draw_training_tiles", lambda *a, **k: seen.append(draw_training_tiles(*a, **k)) or seen[0]
    )
    original = he.find_model(tmp_path / "t")
    done = distilling.distill(original, slides[:2], tmp_path / "m", steps=3, tiles=30, pretrained=False)
    small_model, (training_tiles,) = he.find_model(tmp_path / "m"), seen
    assert (small_model.config.architecture, small_model.input_px, small_model.tile_um) == ("test_resnet", 32, 128)
    card = (tmp_path / "m/README.md").read_text()
    assert done.agreement.tiles > 40 and "intermediate network, starting from random weights" in card

    places = [piece(number)[32 * y :, 32 * x :][:64, :64] for number, y, x in np.ndindex(2, 9, 9)]
    halved, answers = (
        np.array([block_means(each, 2) for each in places]),
        network(scaled(np.array(places)[:, :63, :63])),
    )
    shown = [abs(halved - tile).sum((1, 2, 3)).argmin() for tile in training_tiles.pixels[training_tiles.rows]]
    assert len(set(shown)) == 30 and training_tiles.targets == pytest.approx(
        answers.softmax(1).detach().numpy()[shown], abs=1e-3
    )


def test_a_study_is_split_by_patient_and_its_validation_patients_stay_unseen(tmp_path, model, slides, monkeypatch):
    images = [{"patient": name, "path": str(path)} for name, path in zip("aabbcd", slides, strict=True)]
    study = write_study(tmp_path, images)
    pd.read_csv(study / "clinical.csv").assign(site=list("xxxy")).to_csv(study / "clinical.csv", index=False)
    settings = (study / "study.toml").read_text()
    (study / "study.toml").write_text(settings.replace("[endpoints", 'cohort = "site"\ndevelopment = "x"\n[endpoints'))

    def sides(original, slides, held_out, out, plan, **_):
        split = Survey(original, silent).split(slides, held_out, np.random.default_rng(plan.seed))
        return ["".join(sorted(slide.group for slide in side)) for side in split]

    monkeypatch.setattr(distill_model, "distill_model", sides)
    original = he.find_model(model)
    for seed in range(3):
        assert distilling.distill(original, [study], "", seed=seed) in (["aabb", "c"], ["aac", "bb"], ["bbc", "aa"])
    assert distilling.distill(original, [study], "", held_out=slides[:1]) == ["bbc", "a"]


def test_what_cannot_be_checked_or_distilled_is_refused(tmp_path, model, slides, distilled):
    copy = shutil.copy(slides[0], tmp_path / "copy.tif")
    for original, sources, options, told in (
        (model, [slides[0], copy], {}, "two patients or more"),
        (model, slides[:1], {"held_out": [copy]}, "two patients or more"),
        (model, [tmp_path / "absent"], {}, "does not exist"),
        (model, slides, {"steps": 0}, "steps is 0"),
        (distilled[0], slides, {}, "already a distilled model"),
    ):
        with pytest.raises(InputError, match=told):
            distilling.distill(he.find_model(original), sources, tmp_path / "m", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["copy.tif"]
