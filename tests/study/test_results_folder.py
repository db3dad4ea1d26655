"""A run touches only what Trigone wrote, and leaves nothing that a fresh run would not make."""

import shutil

import numpy as np
import pandas as pd
import pytest
from in_process import in_this_process
from making import box, feature, tissue, write_geojson, write_map, write_study, write_tiff

from trigone import Study, measure_cells, segment_slides
from trigone.core.errors import InputError
from trigone.modality.results import results_of
from trigone.study.plan import Plan

PATIENTS = [f"PT{number:02}" for number in range(24)]
MODEL = '[models.old]\nkind = "cox"\nendpoint = "os"\ninputs = ["he"]\ncolumns = ["TFS"]\nstrength = 0.1\n'
QUICK = "[analysis]\nmax_featured = 0\nmin_events = 3\n[validation]\nrepeats = 1\n"


@pytest.fixture(autouse=True)
def _no_workers():
    with in_this_process():
        yield


def map_study(folder, patients, extra=QUICK):
    random = np.random.default_rng(0)
    for patient in patients:
        write_map(folder / f"{patient}.ome.tif", random.integers(4, size=(6, 6)))
    return write_study(folder, [{"patient": each, "path": f"{each}.ome.tif"} for each in patients], extra=extra)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = map_study(tmp_path_factory.mktemp("finished") / "study", PATIENTS, QUICK + MODEL)
    with in_this_process():
        Study(folder).run(device="cpu")
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def exclude(study, patient):
    edit(study / "study.toml", 'patient = "id"\n', f'patient = "id"\nexclude = {{ {patient} = "withdrew consent" }}\n')


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def visible(results):
    """The results, without the history of runs."""
    return {name: data for name, data in contents(results).items() if not name.startswith(("runs/", ".digests"))}


def mentions(results, text):
    return sorted(name for name, data in visible(results).items() if text in name or text.encode() in data)


@pytest.mark.parametrize("name", ["biomarkers.csv", "report.html", "tables/outcomes.csv", "figures/mine.png"])
def test_a_results_folder_of_the_users_is_refused_and_left_as_it_was(tmp_path, name):
    folder = map_study(tmp_path, PATIENTS[:2])
    (folder / "results" / name).parent.mkdir(parents=True)
    (folder / "results" / name).write_text("my own work")
    (problem,) = Study(folder).check().problems
    assert name.split("/")[0] in problem and "Trigone did not write" in problem
    for _ in range(2):
        with pytest.raises(InputError, match="Trigone did not write"):
            Study(folder).run()
    assert contents(folder / "results") == {name: b"my own work"}


def test_files_that_are_not_in_the_way_survive_every_run(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:2])
    before = ("log.txt", "predictions.csv", "fits/coxph_2025/fit.rds", "predicted/mine/predictions.csv")
    after = ("images/PT01/notes.txt", "tables/mine.csv", "rna/deseq/.config.json", "models/locked/config.json")
    for names in (before, after):
        for name in names:
            (folder / "results" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "results" / name).write_text("patient\nX\n")
        Study(folder).run()
    exclude(folder, "PT01")
    Study(folder).run()
    assert {(folder / "results" / name).read_text() for name in (*before, *after)} == {"patient\nX\n"}
    (folder / "study.toml").write_text((folder / "study.toml").read_text() + MODEL)
    with pytest.raises(InputError, match=r"predictions\.csv, which Trigone did not write"):
        Study(folder).run()


def test_a_result_that_the_user_changed_is_set_aside_before_it_is_written_again(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:2])
    Study(folder).run()
    written = contents(folder / "results")
    for name in ("biomarkers.csv", "tables/flow.csv"):
        (folder / "results" / name).write_text("my own column")
    notes = Study(folder).run().notes
    (batch,) = (folder / "results_set_aside").iterdir()
    assert contents(batch) == {"biomarkers.csv": b"my own column", "tables/flow.csv": b"my own column"}
    assert all((folder / "results" / name).read_bytes() == written[name] for name in contents(batch))
    assert any(batch.name in note and "biomarkers.csv and tables/flow.csv" in note for note in notes)


def write_cells(path):
    xy = np.random.default_rng(0).uniform(0, 200, (50, 2))
    pd.DataFrame({"x_um": xy[:, 0], "y_um": xy[:, 1], "CD8": [60.0] * 10 + [5.0] * 40}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["summary.csv", "thresholds.csv", "features.csv", "exclusions.csv", "A/cells.h5ad"])
def test_out_does_not_replace_the_users_tables(tmp_path, name):
    table = write_cells(tmp_path / "A.csv")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my own work")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="Trigone did not write"):
        measure_cells([table], tmp_path)
    assert contents(tmp_path) == before


def test_out_may_hold_other_files_and_tells_them_from_its_own(tmp_path, model):
    slide = write_tiff(tmp_path / "slide.tif", tissue(640, 480))
    (tmp_path / "summary.csv").write_text("my own work")
    for _ in range(2):
        assert len(segment_slides([slide], model, tmp_path, device="cpu").biomarkers) == 1
    with pytest.raises(InputError, match=r"has summary\.csv, which"):
        measure_cells([write_cells(tmp_path / "A.csv")], tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "my own work"


def test_the_image_of_an_excluded_patient_is_never_opened(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:3])
    exclude(folder, "PT01")
    (folder / "PT01.ome.tif").write_text("damaged, which would be a problem if it were opened")
    assert not Study(folder).check().problems and not Study(folder).run().failed
    assert mentions(folder / "results", "PT01") == ["exclusions.csv"]
    status = Study(folder).status().set_index("item")
    assert status.loc["PT01", ["state", "why"]].tolist() == ["excluded", "withdrew consent"]


def test_a_patient_who_is_not_in_the_clinical_table_is_not_pictured(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:3])
    edit(folder / "clinical.csv", "PT01", "PT09")
    assert Study(folder).run().biomarkers["TFS"].notna()["PT01"]
    assert "PT01" not in (folder / "results/report.html").read_text()


@pytest.mark.slow
def test_after_a_withdrawal_and_a_rename_the_results_are_those_of_a_fresh_run(study, tmp_path):
    frozen, image = (contents(study / "results" / name) for name in ("models/old", "images/PT01"))
    Study(study).predict(study / "results/models/old", device="cpu")
    exclude(study, "PT01")
    edit(study / "study.toml", "models.old", "models.new")
    fresh = shutil.copytree(study, tmp_path / "fresh", ignore=shutil.ignore_patterns("results"))
    notes = Study(study).run(device="cpu").notes
    Study(fresh).run(device="cpu")
    assert visible(study / "results").keys() == visible(fresh / "results").keys()
    assert mentions(study / "results", "PT01") == ["exclusions.csv"]
    (batch,) = (study / "results_set_aside").iterdir()
    assert contents(batch / "models/old") == frozen and contents(batch / "images/PT01") == image
    assert any(batch.name in note and "models/old" in note and "images/PT01" in note for note in notes)
    assert not any("moved" in note for note in Study(study).run(device="cpu").notes)


@pytest.mark.slow
def test_what_was_set_aside_comes_back_without_being_measured_or_fitted_again(study):
    before, settings = visible(study / "results"), (study / "study.toml").read_text()
    edit(study / "study.toml", MODEL, "")
    exclude(study, "PT01")
    Study(study).run(device="cpu")
    assert not {"models", "fitted", "predictions.csv"} & {path.name for path in (study / "results").iterdir()}
    (study / "study.toml").write_text(settings)
    assert Study(study).run(device="cpu").steps == 0
    assert {path.name for path in study.glob("results_set_aside/*/*")} == {
        *("biomarkers.csv", "exclusions.csv", "predictions.csv")
    }
    after = visible(study / "results")
    assert all(after[name] == data for name, data in before.items() if not name.startswith(("fits/", ".trigone")))


def test_results_that_were_set_aside_are_not_used_for_another_file_of_that_name(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:2])
    Study(folder).run()
    (folder / "PT01.ome.tif").unlink()
    assert list(Study(folder).run().failed) == ["PT01"] and not (folder / "results/images/PT01").exists()
    write_map(folder / "PT01.ome.tif", [[0, 0, 0, 1]])
    assert Study(folder).run().biomarkers.loc["PT01", "TFS"] == 0.75


def test_an_export_loses_only_the_images_that_leave(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:3])
    edit(write_cells(folder / "cells.csv"), "x_um,y_um", "x_px,y_px")
    (folder / "more[1].csv").write_text((folder / "cells.csv").read_text() + "1,1,5\n")
    rows = "PT01,mif,cells.csv,0.5,\nPT02,mif,more[1].csv,0.5,\nPT02,he,PT02.ome.tif,,\n"
    (folder / "images.csv").write_text(f"patient,modality,path,mpp,exclude\n{rows}")
    Study(folder).run()
    exported = Study(folder).export(formats=["qupath"]).folders["qupath"]
    (exported / "project.qpproj").write_text("my own work")
    before = contents(exported)
    exclude(folder, "PT00")
    Study(folder).run()
    assert contents(exported) == before and b"PT01" in before["images.csv"]
    edit(folder / "study.toml", "PT00", "PT01")
    Study(folder).run()
    assert mentions(folder / "results", "PT01") == ["exclusions.csv"]
    (moved,) = map(contents, folder.glob("results_set_aside/*/export/qupath"))
    assert moved and moved == {name: data for name, data in before.items() if name.startswith("cells/")}
    assert contents(exported).keys() == before.keys() - moved.keys()
    assert pd.read_csv(exported / "images.csv")["image"].tolist() == ["more[1]"]
    edit(folder / "images.csv", "[1].csv,0.5,", "[1].csv,0.5,withdrew consent")
    Study(folder).run()
    assert contents(exported).keys() == {"images.csv", "project.qpproj"}


@pytest.mark.slow
def test_a_withdrawal_keeps_the_frozen_model_and_holds_for_a_run_that_stops(study, monkeypatch):
    frozen = contents(study / "results/models/old")
    recorded = contents(study / "trained").keys()
    shutil.rmtree(study / "trained")  # as in a study of an earlier release
    exclude(study, "PT01")

    def stop(*_):
        raise InputError("Stopped")

    with (
        monkeypatch.context() as patch,
        pytest.raises(InputError, match=r"Stopped\n.* moved to .*: models/old, images/PT01,"),
    ):
        patch.setattr("trigone.study.run.measure_all", stop)
        Study(study).run(device="cpu")
    assert all(name.startswith("fits/") for name in mentions(study / "results", "PT01"))
    Study(study).run(device="cpu")
    assert mentions(study / "results", "PT01") == ["exclusions.csv"]
    assert contents(study / "trained").keys() > recorded
    assert [contents(each) for each in study.glob("results_set_aside/*/models/old")] == [frozen]
    assert contents(study / "results/models/old")["config.json"] != frozen["config.json"]


def test_a_result_that_has_become_an_input_stays_where_it_is(tmp_path, model):
    write_tiff(tmp_path / "slide.tif", tissue(640, 480))
    settings = f'{QUICK}[he]\ntissue_model = "{model.as_posix()}"\n'
    folder = write_study(tmp_path, [{"patient": "PT00", "path": "slide.tif"}], extra=settings)
    measured = Study(folder).run(device="cpu").biomarkers
    edit(folder / "images.csv", "slide.tif", "results/images/slide/tissue_map.ome.tif")
    for _ in range(2):
        ran = Study(folder).run(device="cpu")
        assert not ran.failed
        pd.testing.assert_frame_equal(ran.biomarkers, measured)


def test_an_earlier_releases_folder_is_known_by_its_report_and_loses_no_table(tmp_path):
    folder = write_study(tmp_path, [{"patient": each} for each in PATIENTS[:2]], extra=QUICK)
    (folder / "images.csv").unlink()
    Study(folder).run()
    (folder / "results/.trigone").unlink()
    (folder / "results/exclusions.csv").write_bytes(b"patient;image;analysis;reason\r\n")  # as Excel saves it
    (folder / "results/predictions.csv").write_text("my own work")
    Study(folder).run()
    assert [path.read_text() for path in folder.glob("results_set_aside/*/predictions.csv")] == ["my own work"]


def test_an_excluded_image_can_still_be_viewed(tmp_path):
    folder = map_study(tmp_path, PATIENTS[:2])
    Study(folder).run()
    overview = (folder / "results/images/PT01/overview.png").read_bytes()
    (folder / "edits").mkdir()
    (folder / "edits/excluded_images.csv").write_text("image,reason\nPT01,Folded\n")
    Study(folder).run()
    assert not (folder / "results/images/PT01").exists()
    assert (results_of(folder, Plan(folder).rows[1]).folder / "overview.png").read_bytes() == overview


@pytest.mark.slow
def test_a_prediction_keeps_nothing_of_a_patient_who_withdrew(finished, tmp_path):
    new = map_study(tmp_path, ["NEW1", "NEW2", "NEW3"])
    Study(new).predict(finished / "results/models/old", device="cpu")
    exclude(new, "NEW2")
    predicted = Study(new).predict(finished / "results/models/old", device="cpu")
    assert predicted.predictions["patient"].tolist() == ["NEW1", "NEW3"]
    assert mentions(new / "results", "NEW2") == ["predicted/old/exclusions.csv"]


@pytest.mark.parametrize("kind", ["artefacts", "outlines", "labels"])
def test_the_edit_of_a_renamed_image_is_refused_and_that_of_an_excluded_patient_is_not(tmp_path, kind):
    folder = map_study(tmp_path, PATIENTS[:2])
    rows = "".join(f"{each},mif,{write_cells(folder / f'{each}.csv').name},\n" for each in PATIENTS[:2])
    (folder / "images.csv").write_text(f"patient,modality,path,image\n{rows}")
    (folder / "edits" / kind).mkdir(parents=True)
    write_geojson(folder / "edits" / kind / "PT01.geojson", feature(box(0, 0, 64, 64), label="Tumor"))
    (folder / "edits" / kind / "notes.txt").write_text("not an edit")
    (folder / "edits/thresholds.csv").write_text("marker,threshold,image\nCD8,20,PT01\n")
    exclude(folder, "PT01")
    assert not Plan(folder).problems
    (folder / "edits/thresholds.csv").unlink()
    shutil.copy(folder / "edits" / kind / "PT01.geojson", folder / "edits" / kind / "PT01.json")
    assert Plan(folder).problems == [f"edits/{kind} has both PT01.geojson and PT01.json. Keep one."]
    (folder / "edits" / kind / "PT01.json").unlink()
    edit(folder / "images.csv", "PT01.csv,", "PT01.csv,renamed")
    with pytest.raises(InputError, match=f'edits/{kind}/PT01.geojson: images.csv has no image "PT01"'):
        Study(folder).run()


def test_a_stray_edit_is_not_reported_as_a_model_without_images(tmp_path):
    folder = map_study(tmp_path, PATIENTS, QUICK + MODEL)
    (folder / "edits/artefacts").mkdir(parents=True)
    write_geojson(folder / "edits/artefacts/renamed.geojson", feature(box(0, 0, 64, 64)))
    (problem,) = Plan(folder).problems
    assert problem.startswith("edits/artefacts/renamed.geojson")
