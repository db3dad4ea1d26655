"""Writes `0.3.0.tar.xz`: small simulated studies and models, as release 0.3.0 stores them.

It runs that release's code, not today's:

    git worktree add ../release 9365241
    PYTHONPATH=../release/src:../release/tests python tests/released/write_0_3_0.py

The archive is never written again. A later release that changes a format gets a script and an archive of its own.
"""

import io
import json
import os
import shutil
import tarfile
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import tifffile
import timm
from making import box, feature, tissue, write_geojson, write_map, write_model, write_tiff
from PIL import Image

import trigone
from trigone import he
from trigone.core.bag import FeatureBag
from trigone.io.feature_files import write_bag
from trigone.simulate import imc, mif, rna
from trigone.simulate.cohorts import write_settings

PATIENTS = [f"P{number:02d}" for number in range(1, 21)]
NEW_PATIENTS = ["N1", "N2", "N3"]
SMALL_COHORT = "[analysis]\nmin_events = 2\nmax_featured = 0\n[validation]\nfolds = 4\nrepeats = 1\n"
FILE_TIME = 1_700_000_000  # whole seconds, which an archive keeps exactly

HE = """
[he]
tissue_model = "tissue-model"
roles = { stroma = "stroma", muscle = "muscle" }
[models.cox]
kind = "cox"
endpoint = "os"
inputs = ["he", "clinical"]
penalty = "ridge"
strength = 0.1
[models.logistic]
kind = "logistic"
endpoint = "os"
inputs = ["cox", "clinical"]
horizon = 45
penalty = "ridge"
strength = 0.1
[models.ensemble]
kind = "ensemble"
endpoint = "os"
inputs = ["he", "clinical"]
horizon = 45
draws = 2
[models.macrovision]
kind = "macrovision"
endpoint = "os"
epochs = 2
[models.univision]
kind = "univision"
endpoint = "os"
encoder = "encoder"
patches = 4
patch_um = 256
epochs = 2
"""
MIF = """
[mif]
panel = "panel.csv"
radii_um = [50]
[models.cox]
kind = "cox"
endpoint = "os"
inputs = ["mif"]
penalty = "ridge"
strength = 0.5
"""
IMC = """
[imc]
panel = "imc/panel.csv"
umap = false
[imc.clusters]
sample_cells = 600
[imc.neighbourhoods]
count = 3
[imc.interactions]
permutations = 200
[models.cox]
kind = "cox"
endpoint = "os"
inputs = ["imc"]
penalty = "ridge"
strength = 0.5
[models.imc-mil]
kind = "imc-mil"
endpoint = "os"
horizon = 45
epochs = 2
"""


def write_tables(folder, patients, rows, sections):
    random = np.random.default_rng(len(patients))
    clinical = {
        "patient": patients,
        "age": random.normal(68, 9, len(patients)).round(),
        "months": random.permutation(np.linspace(5, 90, len(patients))).round(1),
        "died": (np.arange(len(patients)) % 7 != 6).astype(int),
    }
    pd.DataFrame(clinical).to_csv(folder / "clinical.csv", index=False)
    pd.DataFrame(rows).to_csv(folder / "images.csv", index=False)
    write_settings(folder, sections)


def write_outline(path, corners, label):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_geojson(path, feature(box(*corners), label=label))


def write_slides(folder, patients, seed):
    random, rows = np.random.default_rng(seed), []
    for patient in patients:
        top, left = random.integers(200, 480), random.integers(200, 880)
        pixels = tissue(1400, 1000)[top : top + 320, left : left + 320]
        write_tiff(folder / f"slides/{patient}.tif", pixels, compression="jpeg", compressionargs={"level": 50})
        rows.append({"patient": patient, "modality": "he", "path": f"slides/{patient}.tif"})
    return rows


def write_tiny_model(folder):
    narrow = {"channels": [8, 8, 8, 16]}
    with mock.patch("timm.create_model", partial(timm.create_model, **narrow)):
        write_model(folder, trained_on="nothing")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_args": narrow}))


def write_he(study, new):
    write_tiny_model(study / "tissue-model")
    write_tiny_model(study / "encoder")
    rows = write_slides(study, PATIENTS[:16], seed=1)
    write_outline(study / "outline.geojson", (0, 0, 260, 320), "Tissue")
    rows[1]["mask"] = "outline.geojson"
    random = np.random.default_rng(2)
    for patient in PATIENTS[16:]:
        write_map(study / f"maps/{patient}.tif", random.choice(4, (9, 9)))
        rows.append({"patient": patient, "modality": "he", "path": f"maps/{patient}.tif"})
    write_map(study / "maps/second.tif", random.choice(4, (9, 9)))
    rows.append({"patient": "P17", "modality": "he", "path": "maps/second.tif"})

    write_outline(study / "edits/artefacts/P01.geojson", (0, 0, 90, 90), "Ignore*")
    write_outline(study / "edits/labels/P03.geojson", (20, 20, 200, 200), "tumour")
    (study / "edits/excluded_images.csv").write_text("image,reason\nsecond,Out of focus\n")
    level = pd.Series(random.normal(size=len(PATIENTS)), PATIENTS)
    with mock.patch.object(rna, "simulate_expression", partial(rna.simulate_expression, genes=500)):
        expression = rna.write_expression(study, level, -level, ["cox"])
    write_tables(study, PATIENTS, rows, SMALL_COHORT + HE + expression)
    write_tables(new, NEW_PATIENTS, write_slides(new, NEW_PATIENTS, seed=3), "")


def write_feature_files(study):
    random, rows = np.random.default_rng(4), []
    for patient in PATIENTS[:2]:
        bag = FeatureBag(random.normal(size=(4, 8)), 512.0 * np.argwhere(np.ones((2, 2))), 512.0, "simulated")
        write_bag(bag, study / f"{patient}.h5")
        rows.append({"patient": patient, "modality": "he", "path": f"{patient}.h5"})
    write_tables(study, PATIENTS[:2], rows, "")


def write_sections(folder, patients, seed):
    """An image for the nuclei model, an image with a label mask, and cell tables."""
    rows = []
    for place, patient in enumerate(patients):
        section = mif.simulate_section((560, 260), border_um=230, buds=3, immune=0.3 + place / 50, seed=seed + place)
        row = {"patient": patient, "modality": "mif", "path": f"{patient}.ome.tif" if place < 2 else f"{patient}.csv"}
        if place < 2:
            section.write_image(folder / row["path"], 1.5, seed=place)
        else:
            section.write_table(folder / row["path"], seed=place)
        if place == 1:
            row["mask"] = f"{patient}_mask.tif"
            tifffile.imwrite(folder / row["mask"], section.labels(1.5), compression="zlib")
        rows.append(row)
    return rows


def write_mif(study, new):
    rows = write_sections(study, PATIENTS, seed=0)
    markers = "Hoechst,nuclear,\nPanCK,epithelial,\nCD3,lineage,40\nCD8,lineage,\nPD-L1,checkpoint,\n"
    (study / "panel.csv").write_text(f"marker,role,threshold\n{markers}")
    write_outline(study / "edits/artefacts/P01.geojson", (0, 0, 70, 70), "Ignore*")
    write_outline(study / "edits/outlines/P02.geojson", (40, 40, 150, 135), "Tumor")
    (study / "edits/thresholds.csv").write_text("marker,threshold,image\nCD8,35,\nPD-L1,50,P03\n")
    write_tables(study, PATIENTS, rows, SMALL_COHORT + MIF)
    write_tables(new, NEW_PATIENTS, write_sections(new, NEW_PATIENTS, seed=100), "")


def write_cores(folder, patients, seed):
    """An image for the nuclei model, a cell table, and images with masks."""
    levels = dict(zip(patients, np.linspace(0, 1, len(patients)), strict=True))
    rows = imc.write_cohort(folder, levels, size_px=112, seed=seed).to_dict("records")
    (folder / rows[0].pop("mask")).unlink()
    core = imc.simulate_core(0.5, size_px=112, markers=imc.FEW_MARKERS, seed=seed + 1)
    y, x = np.indices(core.mask.shape)
    pixels = {"x_um": x, "y_um": y, **dict(zip(core.image.channels, core.image.pixels, strict=True))}
    cells = pd.DataFrame({name: plane.ravel() for name, plane in pixels.items()}).groupby(core.mask.ravel()).mean()
    cells.drop(index=0).round(2).to_csv(folder / "imc/cells.csv", index=False)
    return [*rows, {"patient": patients[-1], "modality": "imc", "path": "imc/cells.csv"}]


def write_imc(study, new):
    rows = write_cores(study, PATIENTS, seed=0)
    write_outline(study / "edits/artefacts/P02_imc.geojson", (0, 0, 20, 20), "Ignore*")
    write_tables(study, PATIENTS, rows, SMALL_COHORT + IMC)
    write_tables(new, NEW_PATIENTS, write_cores(new, NEW_PATIENTS, seed=5), '[imc]\npanel = "imc/panel.csv"\n')


def rename_a_cluster(study):
    clusters = pd.read_csv(study / "edits/imc_clusters.csv", dtype=str)
    clusters.loc[0, "name"] = "Renamed cells"
    clusters.to_csv(study / "edits/imc_clusters.csv", index=False)


def run(study):
    ran = trigone.Study(study).run(device="cpu")
    assert not ran.failed, ran.failed


def predict(study, new):
    for model in sorted((study / "results/models").iterdir()):
        predicted = trigone.Study(new).predict(model, device="cpu")
        predicted.predictions.to_csv(new / f"expected_{model.name}.csv", index=False)
    shutil.rmtree(new / "results")


def write_without_a_study(root):
    """A distilled model, which is a tissue model of format 2, and the folders of `segment` and `cells`."""
    out, slides = root / "standalone", sorted((root / "he/slides").iterdir())
    trigone.distill(he.find_model(root / "he/tissue-model"), slides[:5], out / "distilled", steps=5, tiles=50)
    trigone.segment_slides(slides[:1], he.find_model(out / "distilled"), out / "segmented", device="cpu")
    trigone.measure_cells([root / "mif/P03.csv"], out / "cells", device="cpu")


def blank_pictures(root, *patterns):
    """Pictures would make the archive ten times as large. A blank one of as many bytes leaves its step up to date."""
    for path in [path for pattern in patterns for path in root.rglob(pattern)]:
        with Image.open(path) as picture:
            Image.new(picture.mode, picture.size, "grey").save(blank := io.BytesIO(), picture.format)
        path.write_bytes(blank.getvalue().ljust(path.stat().st_size, b"\0"))


def tidy(root):
    """Drop the report, which every release writes anew, and whatever names this machine."""
    for results in root.glob("*/results"):
        (results / "report.html").unlink()
        for name in ("figures", "runs"):
            shutil.rmtree(results / name)
    for digests in root.rglob(".digests.jsonl"):
        lines = digests.read_text().splitlines()
        digests.write_text("\n".join(line for line in lines if "nuclei_model" not in line))


def settle_times(root):
    """Give every file a time in whole seconds, so that the stored digests still hold once it is unpacked."""
    for path in root.rglob("*"):
        os.utime(path, (FILE_TIME, FILE_TIME))


def anonymous(member):
    member.uname = member.gname = ""
    member.mtime = int(member.mtime)
    return member


def main():
    assert trigone.__version__ == "0.3.0"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        writers = {"he": write_he, "mif": write_mif, "imc": write_imc}
        for name, write in writers.items():
            for folder in (name, f"{name}-new"):
                (root / folder).mkdir()
            write(root / name, root / f"{name}-new")
        (root / "features").mkdir()
        write_feature_files(root / "features")
        settle_times(root)
        for name in (*writers, "features"):
            run(root / name)
        rename_a_cluster(root / "imc")
        blank_pictures(root, "channels.png", "thumbnail.jpg")  # later steps read these, so they run again
        for name in ("he", "imc"):
            run(root / name)
        for name in writers:
            predict(root / name, root / f"{name}-new")
        write_without_a_study(root)
        tidy(root)
        blank_pictures(root, "overview.png", "overlays/*.png")
        with tarfile.open(Path(__file__).with_name("0.3.0.tar.xz"), "w:xz", preset=9) as archive:
            for folder in sorted(root.iterdir()):
                archive.add(folder, folder.name, filter=anonymous)


if __name__ == "__main__":
    main()
