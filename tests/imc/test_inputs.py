"""What `init` makes of IMC files, and what bad ones cost."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from imc_files import LABELS, counts, measured, write_mcd, write_txt
from sklearn.metrics import roc_auc_score

from trigone import Study
from trigone.core.errors import InputError
from trigone.io.h5ad import read_cells
from trigone.io.imc.stack import read_mask, write_mask
from trigone.io.imc_image import read_imc_image
from trigone.simulate.imc import FEW_MARKERS, METALS, simulate_core

EXAMPLES = Path(__file__).parents[2] / "examples"
FEW_LABELS = {METALS[marker]: marker for marker in FEW_MARKERS}
QUICK = "\n[imc]\numap = false\n"


def write_images(folder, rows, settings=QUICK):
    pd.DataFrame(rows).assign(modality="imc").to_csv(folder / "images.csv", index=False)
    (folder / "study.toml").write_text(settings)


def write_panel(path, labels):
    pd.DataFrame({"channel": list(labels), "name": list(labels.values())}).to_csv(path, index=False)


def test_init_drafts_a_row_for_each_core_of_a_microarray(tmp_path):
    write_mcd(tmp_path / "raw/tma1.mcd", [counts()] * 4, keep_bytes={3: 0}, descriptions=["A01", "A2", "A3", "3"])
    write_txt(tmp_path / "raw/tma1_A01_1.txt", counts())
    write_mcd(tmp_path / "raw/tma2.mcd", [counts()], LABELS | {"Sm152": "CD3"}, descriptions=["A1"])
    (tmp_path / "raw/broken.mcd").write_bytes(b"\0" * 99)
    (tmp_path / "map.csv").write_text("TMA,Core,Patient\ntma1,A1,1\ntma1,a-2,2\ntma2,A1,3\n")
    (tmp_path / "clinical.csv").write_text("patient,age,os_months,dead\n1,50,3,1\n2,60,9,0\n3,70,4,1\n")
    Study(tmp_path).init()
    rows = pd.read_csv(tmp_path / "images.csv", dtype=str).fillna("")
    used = rows.loc[rows["exclude"] == "", ["patient", "region", "image", "panel"]].to_numpy().tolist()
    assert used == [["1", "A01", "tma1_001", ""], ["2", "A2", "tma1_002", ""], ["3", "A1", "tma2_001", "panel_2.csv"]]
    assert [reason[:20] for reason in rows["exclude"] if reason] == [
        "broken.mcd is damage",
        "Planned but never ac",
        "Not in the microarra",
    ]
    assert (tmp_path / "panel.csv").read_text().splitlines()[1:] == [
        "Ir191,DNA1,1,1",
        "Nd142,Pan-keratin,1,2",
        "Sm152,CD45,1,2",
    ]
    assert 'table = "clinical.csv"' in (tmp_path / "study.toml").read_text()


def test_a_core_that_could_be_two_acquisitions_gets_no_patient(tmp_path):
    for name in ("a", "b"):
        write_mcd(tmp_path / f"{name}.mcd", [counts()])
    (tmp_path / "map.csv").write_text("core,patient\nROI_001,P1\n")
    assert any("ambiguous for a_001 and b_001" in note for note in Study(tmp_path).init())
    assert pd.read_csv(tmp_path / "images.csv")["patient"].isna().all()


def test_a_study_of_the_network_alone_extracts_and_segments_nothing(tmp_path):
    planes = counts()
    planes[0, 2, 2], planes[2] = 500, 0
    write_mcd(tmp_path / "a.mcd", [planes], keep_bytes={1: 40 * 24})
    moved = {"Ir191": "DNA1", "Nd142": "CD45", "Sm152": "Pan-keratin"}
    write_mcd(tmp_path / "b.mcd", [counts(1)], moved)
    write_mcd(tmp_path / "c.mcd", [counts(2)], moved)
    write_panel(tmp_path / "panel.csv", {"Sm152": "CD45", "Ir191": "DNA1", "Nd142": "Pan-keratin"})
    write_panel(tmp_path / "moved.csv", moved)
    (tmp_path / "spill.csv").write_text(",Ir191Di,Nd142Di\nIr191Di,1,0\nNd142Di,0.01,1\n")
    rows = {"patient": list("abc"), "path": ["a.mcd", "b.mcd", "c.mcd"], "panel": ["", "moved.csv", ""]}
    write_images(tmp_path, rows, '[imc]\nspillover = "spill.csv"\ncells = false')
    found, steps = measured(tmp_path)
    assert steps == {"image"} and found.biomarkers.shape == (2, 0)
    assert "has CD45 on Nd142, but the panel has it on Sm152" in found.failed["c"]
    a, b = (read_imc_image(found.network_inputs["images"][name]) for name in "ab")
    assert a.channels == b.channels == ("CD45", "DNA1", "Pan-keratin")
    assert np.isnan(a.pixels[0]).all() and np.isnan(a.pixels[:, 5]).all() and a.pixels[1, 2, 2] < 20
    assert np.allclose(b.pixels[1], np.maximum(counts(1)[0] - 0.01 * counts(1)[1], 0), atol=0.01)
    assert np.allclose(b.pixels[2], counts(1)[2])
    assert {"Partly acquired", "No signal in CD45"} <= {*found.images[0].flags}


def test_one_acquisition_under_two_names_is_refused(tmp_path):
    write_mcd(tmp_path / "a.mcd", [counts(0), counts(1)])
    write_panel(tmp_path / "panel.csv", {"Ir191": "DNA1"})
    write_images(tmp_path, {"patient": ["p", "q"], "path": "a.mcd", "region": ["2", "ROI_002"]}, "imc.cells = false")
    with pytest.raises(InputError, match="rows 2 and 3: these are one acquisition"):
        measured(tmp_path)


def test_bad_images_cost_only_themselves(tmp_path):
    core = simulate_core(0.5, size_px=150, markers=FEW_MARKERS)
    write_panel(tmp_path / "panel.csv", FEW_LABELS)
    write_panel(tmp_path / "twice.csv", FEW_LABELS | {"Ir191": "CD3"})
    rows = []
    for seed, name in enumerate(
        ["good", "also", "more", "yet", "dead", "cut", "few", "twice", "empty", "lone", "size", "scale"]
    ):
        core = simulate_core(0.5, size_px=150, markers=FEW_MARKERS, seed=seed)
        planes, mask = core.image.pixels * (name != "empty"), core.mask
        planes[FEW_MARKERS.index("CD38")] *= name != "dead"
        path = write_mcd(
            tmp_path / f"{name}.mcd",
            [planes[: 5 if name == "few" else None]],
            dict(list(FEW_LABELS.items())[: 5 if name == "few" else None]),
        )
        if name == "cut":
            path.write_bytes(path.read_bytes()[:99_999])
        if name == "scale":
            tifffile.imwrite(path := tmp_path / "scale.tiff", planes, photometric="minisblack")
        write_mask({"lone": mask == 1, "size": mask[1:]}.get(name, mask), tmp_path / f"{name}_mask.tiff")
        rows.append(
            {"patient": name, "path": path.name, "mask": f"{name}_mask.tiff", "panel": "twice.csv" * (name == "twice")}
        )
    write_images(tmp_path, rows)
    found = measured(tmp_path)[0]
    reasons = {
        "cut": "damaged or cut short",
        "few": "no channel for Vimentin (Eu151)",
        "twice": 'has the name "CD3" too',
        "empty": "is empty",
        "lone": "only one cell",
        "size": "is 150 by 149 pixels",
        "scale": "states no pixel size",
    }
    assert found.failed.keys() == reasons.keys() and all(words in found.failed[name] for name, words in reasons.items())
    assert len(found.biomarkers) == 5
    assert list(found.biomarkers["IMC II Plasma cells"].isna().loc[lambda gaps: gaps].index) == ["dead"]
    assert read_cells(found.network_inputs["cells"]["dead"]).intensities["CD38"].isna().all()
    write_panel(tmp_path / "panel.csv", FEW_LABELS | {"Ir191": "CD3"})
    with pytest.raises(InputError, match=r"panel\.csv, row 15: row 14 has the name"):
        measured(tmp_path)


def test_cells_are_found_without_a_mask_and_not_in_noise(tmp_path):
    core = simulate_core(0.5, size_px=150, markers=FEW_MARKERS)
    noise = core.image.pixels.copy()
    noise[-1] = np.random.default_rng(0).poisson(1, noise[-1].shape)
    write_mcd(tmp_path / "a.mcd", [core.image.pixels, noise], FEW_LABELS)
    write_panel(tmp_path / "panel.csv", FEW_LABELS)
    write_images(tmp_path, {"patient": ["p", "q"], "path": "a.mcd", "region": [1, 2]})
    found = measured(tmp_path)[0]
    assert "shows no nuclei in DNA1" in found.failed["a_2"]
    mask = read_mask(found.network_inputs["masks"]["a_1"])
    own = mask[core.cells["y_um"].astype(int), core.cells["x_um"].astype(int)]
    assert len(np.unique(own[own > 0])) > 0.9 * len(core.cells) > 0.8 * mask.max()
    assert (mask > 0).sum() > 1.3 * (read_mask(tmp_path / "results/images/a_1/nuclei.tiff") > 0).sum()


@pytest.mark.parametrize("graph", ['"radius"\nreach_um = 20', '"delaunay"'])
def test_typed_tables_keep_their_types(tmp_path, graph):
    cores = {name: simulate_core(0.5, size_px=200, markers=["CD3"], seed=seed).cells for seed, name in enumerate("pq")}
    table = pd.concat(cores, names=["image", "cell_id"]).rename(columns={"type": "cell_type"})
    table.to_csv(tmp_path / "cells.csv")
    rows = {"patient": list(cores), "path": "cells.csv", "region": list(cores)}
    write_images(tmp_path, rows, f"[imc]\nwithin_tumour = false\n[imc.interactions]\ngraph = {graph}")
    found, steps = measured(tmp_path)
    types = cores["q"]["type"].value_counts()
    expected = np.log((types["Fibroblasts"] + 0.5) / (types.filter(like="umour").sum() + 0.5))
    assert found.biomarkers.loc["q", "IMC IT Fibroblasts"] == pytest.approx(expected) and "imc_clusters" not in steps
    assert found.biomarkers["IMC contact Tumour cells & Tumour cells"].all()


def test_the_labs_mcd_files_and_masks_give_its_steinbock_results(shared, tmp_path):
    data = shared / "data/imc/bodenmiller_testdata"
    shutil.copytree(data / "raw", tmp_path / "raw")
    shutil.copytree(data / "zipped", tmp_path / "zipped")
    Study(tmp_path).init()
    rows = pd.read_csv(tmp_path / "images.csv")
    assert len(rows) == 15 and 'panel = "raw/panel.csv"' in (tmp_path / "study.toml").read_text()
    rows = rows.assign(
        patient=rows["image"].str[:-4], mask=[data / f"steinbock/masks/{name}.tiff" for name in rows["image"]]
    )
    write_images(
        tmp_path, rows, QUICK + 'panel = "raw/panel.csv"\n[imc.interactions]\ngraph = "expansion"\nreach_um = 4'
    )
    found, markers = measured(tmp_path)[0], tuple(pd.read_csv(data / "steinbock/panel.csv")["name"])
    assert not found.failed
    for name in rows["image"]:
        expected = pd.read_csv(data / f"steinbock/intensities/{name}.csv", index_col=0)
        assert np.array_equal(
            read_imc_image(found.network_inputs["images"][name], markers).pixels,
            tifffile.imread(data / f"steinbock/img/{name}.tiff"),
        )
        assert np.allclose(read_cells(found.network_inputs["cells"][name]).intensities[list(markers)], expected)


@pytest.mark.slow
def test_keren_separates_mixed_from_compartmentalised_tumours(shared, tmp_path):
    runpy.run_path(str(EXAMPLES / "keren_tnbc.py"))["main"](shared / "data/imc/keren_tnbc", tmp_path)
    with (tmp_path / "study.toml").open("a") as settings:
        settings.write("[imc.interactions]\npermutations = 100\n")
    found, patients = measured(tmp_path)[0].biomarkers, pd.read_csv(tmp_path / "patients.csv", dtype=str, index_col=0)
    mixed = patients.set_axis(patients.index.astype(str))["architecture"][found.index] == "mixed"
    assert len(found) == 33 and roc_auc_score(mixed, found["IMC II Immune cells within tumour"]) > 0.95
