"""`predict` never validates a model on its training patients, and never takes others for them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from in_process import in_this_process

from trigone import Study
from trigone.report import validation_page
from trigone.study import report_step
from trigone.study.models import recognise

pytestmark = pytest.mark.slow

SETTINGS = """
[clinical]
table = "clinical.csv"
patient = "id"
adjust = ["age"]
[features]
table = "features.csv"
[endpoints.os]
time = "months"
unit = "months"
event = "dead"
[validation]
folds = 3
repeats = 1
[models.coarse]
kind = "cox"
endpoint = "os"
inputs = ["clinical"]
strength = 0.1
[models.precise]
kind = "cox"
endpoint = "os"
inputs = ["features"]
strength = 0.01
"""
FIRST = {str(number) for number in range(1, 41)}


def patients(seed, first=1, n=40):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, 6)).round(5), columns=[f"f{i}" for i in range(6)])
    clinical = {"age": random.integers(50, 80, n), "months": random.exponential(30, n).round(1) + 1}
    return table.assign(id=[str(first + i) for i in range(n)], dead=random.integers(2, size=n), **clinical)


def write(folder, *tables, settings=SETTINGS):
    folder.mkdir(exist_ok=True)
    table = pd.concat(tables)
    table.filter(regex=r"^(?!f\d)").to_csv(folder / "clinical.csv", index=False)
    table.filter(regex=r"^(id|f\d)").to_csv(folder / "features.csv", index=False)
    (folder / "study.toml").write_text(settings)
    return folder


@pytest.fixture(scope="module", autouse=True)
def without_figures():
    with in_this_process(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_step, "write_page", lambda *_, **__: {"findings": []})
        patch.setattr(validation_page, "add_assessment", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory, without_figures):
    folder = write(tmp_path_factory.mktemp("trained"), patients(0))
    Study(folder).run(device="cpu")
    return folder


def predicted(folder, model):
    """The recognised patients, and the page."""
    result = Study(folder).predict(model, device="cpu")
    exclusions = pd.read_csv(result.folder / "exclusions.csv", dtype=str)
    found = set(exclusions[exclusions["reason"].str.startswith("A training patient")]["patient"])
    assert found == set(result.predictions["patient"][result.predictions["cohort"] == "training"])
    scores = result.folder / "tables/performance.csv"
    validating = pd.read_csv(scores)["n"][0] if scores.exists() else 0
    assert validating == len(result.predictions) - len(found)
    return found, (result.folder / "report.html").read_text()


def as_released(model, folder):
    """A model as release 0.3.0 froze it."""
    return shutil.copytree(model, folder, ignore=shutil.ignore_patterns("training.json"))


def test_the_own_study_knows_them_after_everything_has_changed(trained, tmp_path):
    study = shutil.copytree(trained, tmp_path / "moved", ignore=shutil.ignore_patterns("results"))
    updated = patients(0).assign(months=lambda table: table["months"] + 6, age=lambda table: table["age"] + 1)
    updated = updated.assign(**patients(5).filter(like="f")).iloc[3:]
    write(study, updated, patients(1, first=41), settings=SETTINGS.replace("models.coarse", "models.renamed"))
    Study(study).run(device="cpu")
    for name in ("coarse", "precise"):
        found, page = predicted(study, trained / "results/models" / name)
        assert found == FIRST - {"1", "2", "3"}
        is_certain = name == "precise"  # the three who left could be here under other identifiers
        assert ("External validation" in page) == is_certain == ("could not fully check" not in page)


def test_in_the_folder_that_trained_the_model_an_identifier_counts_although_no_value_agrees(tmp_path):
    Study(write(tmp_path / "s", patients(0))).run(device="cpu")
    model = shutil.copytree(tmp_path / "s/results/models/coarse", tmp_path / "locked")
    settings = SETTINGS.replace("adjust", 'exclude = { 7 = "Withdrew consent" }\nadjust')
    found, page = predicted(write(tmp_path / "s", patients(3), patients(1, 41), settings=settings), model)
    assert found == FIRST - {"7"} and "External validation" in page and "in a new folder" in page


def test_a_validation_is_not_called_external_if_some_identifiers_were_respelled(trained, tmp_path):
    padded = patients(0).assign(id=lambda table: table["id"].str.zfill(2))
    study = write(shutil.copytree(trained, tmp_path / "s"), padded, patients(1, 41))
    found, page = predicted(study, trained / "results/models/coarse")
    assert len(found) == 31 and "External validation" not in page and "9 training patients had no image" in page
    assert predicted(study, trained / "results/models/precise")[0] == set(padded["id"])


def test_patients_whose_outcomes_came_later_validate_the_model(trained, tmp_path):
    study = write(shutil.copytree(trained, tmp_path / "s"), patients(0), patients(1, 41).assign(dead="", months=""))
    Study(study).run(device="cpu")
    write(study, patients(0), patients(1, 41))
    assert predicted(study, study / "results/models/precise")[0] == FIRST


@pytest.mark.parametrize("is_copy", [False, True])
def test_other_patients_with_the_same_identifiers_are_not_training_patients(trained, tmp_path, is_copy):
    if is_copy:
        shutil.copytree(trained, tmp_path / "new")
    study = write(tmp_path / "new", patients(1))
    found, page = predicted(study, trained / "results/models/precise")
    assert not found and ("External validation" not in page) == ("taken to be other people" in page) == is_copy
    found, page = predicted(study, trained / "results/models/coarse")
    assert not found and "External validation" not in page and "could not fully check" in page


def test_another_folder_knows_them_by_their_inputs(trained, tmp_path):
    renamed = patients(0).assign(id=lambda table: "X" + table["id"], months=lambda table: table["months"] + 1)
    found, _ = predicted(write(tmp_path / "some", renamed[:7], patients(1)), trained / "results/models/precise")
    assert found == set(renamed["id"][:7])
    assert predicted(write(tmp_path / "all", renamed), trained / "results/models/coarse")[0] == set(renamed["id"])


def test_patients_without_the_precise_inputs_are_not_claimed_to_be_new(trained, tmp_path):
    blank = patients(0)[:2].assign(**dict.fromkeys(["f0", "f1", "f2", "f3", "f4"], ""))
    found, page = predicted(write(tmp_path, blank, patients(1, 41)), trained / "results/models/precise")
    assert not found and "2 patients could not be compared" in page and "External validation" not in page


def test_a_frozen_model_does_not_depend_on_identifiers_except_in_one_digest_of_the_whole_cohort(trained, tmp_path):
    study = write(tmp_path, patients(0).assign(id=lambda table: table["id"] + "x"))
    Study(study).run(device="cpu")
    first, second = (
        pd.read_json(each / "results/models/precise/training.json", typ="series") for each in (trained, study)
    )
    assert first.drop("cohorts").equals(second.drop("cohorts")) and first["recognisable"] == 40


def test_a_model_of_release_0_3_0_is_checked_as_far_as_it_can_be(trained, tmp_path):
    model = as_released(trained / "results/models/precise", tmp_path / "model")
    found, page = predicted(write(tmp_path / "new", patients(1)), model)
    assert not found and "no training.json" in page and "External validation" not in page

    updated = patients(0).assign(months=lambda table: table["months"] + 6)
    study = shutil.copytree(trained, tmp_path / "own", ignore=shutil.ignore_patterns("trained"))
    Study(write(study, updated, patients(1, 41))).run(device="cpu")
    assert predicted(study, model)[0] == FIRST  # recorded from the results before they were replaced

    shutil.rmtree(study / "trained")
    found, page = predicted(study, model)
    assert found >= FIRST and "may have been trained" in page

    other = write(tmp_path / "other", patients(2))
    Study(other).run(device="cpu")
    assert not predicted(other, model)[0]


def test_an_old_model_that_was_set_aside_still_tells_who_trained_it(trained, tmp_path):
    study = shutil.copytree(trained, tmp_path / "s", ignore=shutil.ignore_patterns("trained"))
    model = as_released(trained / "results/models/coarse", tmp_path / "model")
    settings = SETTINGS.replace("[models.", "[models.new_")
    Study(write(study, patients(0)[1:], patients(1, 41), settings=settings)).run(device="cpu")
    assert predicted(study, model)[0] == FIRST - {"1"}
    shutil.rmtree(study / "trained")
    assert predicted(study, model)[0] == FIRST - {"1"}


def test_an_old_model_is_matched_to_its_refit_on_corrected_outcomes(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(recognise, "_can_summarise", lambda *_: False)  # as for a network, which takes no table
    model = as_released(trained / "results/models/precise", tmp_path / "model")
    Study(write(tmp_path / "s", patients(0).assign(months=lambda table: table["months"] + 6))).run(device="cpu")
    assert predicted(write(tmp_path / "s", patients(0)[2:], patients(1, 41)), model)[0] == FIRST - {"1", "2"}


def test_a_cohort_named_training_is_validated_like_any_other(trained, tmp_path):
    settings = SETTINGS.replace("adjust", 'cohort = "site"\ndevelopment = "training"\nadjust')
    tables = patients(0)[:5].assign(site="training"), patients(1, 41).assign(site="training")
    result = Study(write(tmp_path, *tables, settings=settings)).predict(trained / "results/models/precise")
    assert result.predictions["cohort"].value_counts().to_dict() == {"training": 40, "training 2": 5}
    row = pd.read_csv(result.folder / "tables/performance.csv").iloc[0]
    assert (row["cohort"], row["n"], row["basis"]) == ("training", 40, "validation")


def test_one_validation_cohort_is_not_pooled_with_another_in_which_nobody_is_scored(tmp_path):
    table = patients(0, n=90).assign(site=np.repeat(list("ABC"), [50, 30, 10]))
    table["grade"] = ["low", "high"] * 40 + ["other"] * 10
    settings = SETTINGS.replace('adjust = ["age"]', 'cohort = "site"\ndevelopment = "A"\nadjust = ["age", "grade"]')
    Study(write(tmp_path, table, settings=settings)).run(device="cpu")
    coarse, precise = ((tmp_path / f"results/models/{name}/README.md").read_text() for name in ("coarse", "precise"))
    assert "| B |" in coarse and "Pooled" not in coarse and "Pooled" in precise


def test_the_page_counts_patients_who_withdrew_but_does_not_name_them(trained, tmp_path):
    settings = SETTINGS.replace("adjust", 'exclude = { secret = "Withdrew consent" }\nadjust')
    write(tmp_path, patients(1), patients(2, n=1).assign(id="secret"), settings=settings)
    page = predicted(tmp_path, trained / "results/models/precise")[1]
    assert "Withdrew consent" in page and "secret" not in page


def test_an_empty_record_is_written_again(trained, tmp_path):
    study = shutil.copytree(trained, tmp_path / "s")
    (record,) = (study / "trained").iterdir()
    content = json.loads(record.read_bytes())
    record.write_bytes(b"")
    assert Study(study).run(device="cpu").steps == 0
    assert json.loads(record.read_bytes()) | {"folder": content["folder"]} == content
