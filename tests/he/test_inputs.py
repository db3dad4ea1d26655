import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
from making import tissue, write_tiff

from trigone import Study
from trigone.core.errors import ImageError
from trigone.core.tissue_map import TissueMap
from trigone.he.discovery import draft_he
from trigone.he.model import find_model
from trigone.he.plan import bag_step, slide_chain
from trigone.he.steps.job import SlideJob
from trigone.he.train.sources import SourceSlide, listed_slides
from trigone.io import read_tissue_map, write_tissue_map
from trigone.pipeline.digests import Digests


def test_init_excludes_slides_that_are_named_as_normal_tissue(tmp_path):
    normal = ["TCGA-AB-1234-11A-01-TS1.svs", "P1_normal.svs"]
    others = ["TCGA-AB-1234-01Z-00-DX1.svs", "P1_N.svs", "P1_abnormal.svs", "P11.svs"]
    for name in (*normal, *others):
        (tmp_path / name).touch()
    draft = draft_he(tmp_path, list(tmp_path.iterdir()))
    assert {row["path"] for row in draft.rows if row.get("exclude")} == set(normal) and len(draft.rows) == 6
    assert "normal tissue" in draft.notes[-1]


@pytest.mark.slow
def test_a_patients_maps_are_pooled_by_area(tmp_path):
    for name, stride_um in (("tumour", 32), ("stroma", 64)):
        planes = np.zeros((2, 1280 // stride_um, 1280 // stride_um), np.float32)
        planes[int(name == "stroma")] = 1
        tissue_map = TissueMap.from_labels(planes, ["tumour", "stroma"], stride_um=stride_um, tile_um=2 * stride_um)
        write_tissue_map(tissue_map, tmp_path / f"{name}.ome.tif")
    (tmp_path / "study.toml").touch()
    (tmp_path / "images.csv").write_text("patient,modality,path\nP,he,tumour.ome.tif\nP,he,stroma.ome.tif\n")
    ran = Study(tmp_path).run(device="cpu")
    assert pd.read_csv(tmp_path / "results/biomarkers.csv")["TFS"].tolist() == [0.5]
    assert any("strides from 32 to 64 µm" in note for note in ran.notes)


def test_a_map_of_oblong_tiles_is_refused(tmp_path):
    metadata = {"axes": "CYX", "PhysicalSizeX": 64, "PhysicalSizeY": 32, "Channel": {"Name": ["tumour", "stroma"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.full((2, 8, 8), 0.5, np.float32), metadata=metadata)
    with pytest.raises(ImageError, match="64 by 32 µm"):
        read_tissue_map(tmp_path / "a.ome.tif")


def test_only_misread_slides_and_feature_files_lose_their_stored_results(tmp_path, model):
    digests = Digests(tmp_path, writable=False)
    for mpp, version in (("0.5", 2), ("5e-01", 3)):
        path = write_tiff(tmp_path / "a.svs", tissue(300, 200), description=f"Aperio Image|MPP = {mpp}")
        assert slide_chain("a", SlideJob(path), find_model(model), tmp_path, "cpu", digests)[0].version == version
    for extractor, roles in (("uni", ["slide"]), ("STAMP-extract-001_uni", ["slide", "settings"])):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.update(feats=np.ones((1, 2)), coords=np.zeros((1, 2)))
            file.attrs["extractor"] = extractor
        assert list(bag_step(tmp_path / "a.h5", 0.5, tmp_path).files) == roles


def test_a_table_of_training_slides_as_excel_saves_it_on_windows(tmp_path):
    text = "path;annotations;patient;mpp\r\nscans\\é.svs;scans\\é.geojson;P1;0,252\r\nb.svs;n/a;P2;1,008\r\n"
    (tmp_path / "slides.csv").write_text(text, "cp1252", newline="")
    assert listed_slides(tmp_path / "slides.csv", None) == [
        SourceSlide(tmp_path / "scans/é.svs", tmp_path / "scans/é.geojson", "P1", 0.252),
        SourceSlide(tmp_path / "b.svs", None, "P2", 1.008),
    ]
