import json
import shutil
from types import SimpleNamespace

import pytest
from making import write_model

from trigone.core.errors import ModelError
from trigone.he.fetch import copy_model
from trigone.he.frozen import find_encodings, find_tissue_model, network_assets
from trigone.he.model import TissueModel, find_model
from trigone.he.settings import HeSettings
from trigone.he.sharing import may_be_copied
from trigone.modality.frozen import FrozenMethod
from trigone.modality.requests import PATCH_FEATURES, PatchRequest, Request
from trigone.nn.folder import ModelFolder
from trigone.pipeline.digests import Digests
from trigone.pipeline.keys import stable_key

REQUESTS = [Request("he", PATCH_FEATURES, patches=PatchRequest("networks/encoder", 10, 128, True))]


def configured(folder, **changes):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps({key: value for key, value in config.items() if value is not None}))
    return folder


def context(folder, frozen=None, **settings):
    settings = HeSettings(**settings)
    return SimpleNamespace(folder=folder, frozen=frozen, settings=settings, download=False, all_requests=REQUESTS)


@pytest.mark.parametrize(
    ("changes", "card", "expected"),
    [
        ({}, "", True),
        ({}, 'A copy of "hf:1aurent/resnet18.tiatoolbox-kather100k@c0ffee".', True),
        ({}, 'The original model is "hf:someone/else@c0ffee".', False),
        ({"trigone": None}, "", False),
        ({"trigone": {"tile_um": 128}}, "", False),
        ({"trigone": None, "redistributable": True}, "", True),
        ({"redistributable": False}, "", False),
        ({"architecture": "vit_giant_patch14_dinov2", "model_args": {"patch_size": 16}}, "", False),
    ],
)
def test_which_tissue_models_are_copied_and_that_a_fetched_copy_is_no_freer(tmp_path, model, changes, card, expected):
    folder = configured(shutil.copytree(model, tmp_path / "a"), **changes)
    (folder / "README.md").write_text(card)
    found = find_model(folder, tile_um=128)
    copy_model(found, tmp_path / "copy")
    assert may_be_copied(found) == may_be_copied(find_model(tmp_path / "copy")) == expected


def test_a_hub_model_is_not_its_users_own_work(model):
    assert not may_be_copied(TissueModel(ModelFolder(model, "hf:someone/else@c0ffee"), find_model(model).config))


def test_saying_that_a_model_may_be_shared_changes_no_result(tmp_path, model):
    marked = configured(shutil.copytree(model, tmp_path / "a"), redistributable=True)
    assert stable_key(find_model(marked)) == stable_key(find_model(model))


def test_a_frozen_model_asks_for_what_it_does_not_hold_and_checks_it(tmp_path, model):
    study, new = tmp_path / "study", tmp_path / "new"
    configured(shutil.copytree(model, study / "networks/tissue"), trigone=None)
    shutil.copytree(model, study / "networks/encoder")
    training = context(
        study, tissue_model="networks/tissue", tile_um=100, roles={find_model(model).config.label_names[0]: "other"}
    )
    original = find_tissue_model(training)
    assets = network_assets(original, find_encodings(training), REQUESTS, Digests(tmp_path, writable=False))
    assert not assets.files and len(assets.caveats) == 2
    frozen = FrozenMethod(json.loads(json.dumps(assets.record)), tmp_path / "frozen")
    assert find_encodings(context(study, frozen)) and find_tissue_model(
        context(study, frozen, tissue_model="networks/tissue")
    )

    for name, find in {"tissue": find_tissue_model, "encoder": find_encodings}.items():
        with pytest.raises(ModelError, match=f'does not include.*as the folder "{name}"'):
            find(context(new, frozen))
        write_model(new / name, input_px=32)
        with pytest.raises(ModelError, match="does not have the weights"):
            find(context(new, frozen))
        shutil.copytree(study / "networks" / name, new / name, dirs_exist_ok=True)
        assert find(context(new, frozen))
    assert find_tissue_model(context(new, frozen)).config == original.config
    with pytest.raises(ModelError, match="not the one that measured"):
        find_tissue_model(context(new, frozen, tile_um=64))
