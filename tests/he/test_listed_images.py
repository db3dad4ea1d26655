import pytest
import tifffile
from making import tissue
from PIL import Image

from trigone import Study
from trigone.core.errors import InputError
from trigone.he.train.sources import listed_slides
from trigone.io import open_slide
from trigone.io.feature_files import is_same_encoder
from trigone.modality.image_table import read_images


def test_normal_tissue_is_excluded_unless_the_table_keeps_it(tmp_path):
    rows = {
        "A,he,TCGA-AB-1234-01Z-00-DX1.svs,,": False,
        "A,he,TCGA-AB-1234-11A-01-TS1.svs,,": True,
        "A,he,TCGA-AB-1234-11B-01-TS1.svs,,no": False,
        "B,mif,B_normal.czi,,": True,
        "B,imc,tumour_and_normal.mcd,ROI 1,": False,
        "B,imc,tumour_and_normal.mcd,ROI 2 normal,": True,
        "C,he,TCGA-AB-9999-11A-01-TS1.svs,,": True,
        "D,he,benign_7.svs,,": False,  # a control, who has nothing to pool it with
        "Para,he,Para_1.svs,,": False,
    }
    (tmp_path / "images.csv").write_text("\n".join(["patient,modality,path,region,exclude", *rows]))
    assert ["Normal" in row.left_out for row in read_images(tmp_path / "images.csv")[0]] == list(rows.values())
    excluded, kept = read_images(tmp_path / "images.csv")[1]
    assert "B_normal" in excluded and "benign_7" in kept


def test_an_excluded_slide_is_not_trained_on(tmp_path):
    (tmp_path / "a.csv").write_text("path,annotations,exclude\na.svs,a.json,\nb.svs,b.json,withdrew\nc.svs,c.json,no\n")
    assert [slide.path.name for slide in listed_slides(tmp_path / "a.csv", None)] == ["a.svs", "c.svs"]


def test_a_picture_is_listed_if_it_is_all_that_its_patient_has(tmp_path):
    rows = "".join(f"P{n:02},{10 + n},{n % 2}\n" for n in range(1, 13))
    (tmp_path / "clinical.csv").write_text(f"patient,os_months,died\n{rows}")
    (tmp_path / "P01.svs").touch()
    for name in ("P01.png", "P02.png", "figure.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    notes = " ".join(Study(tmp_path).init())
    assert [row.path.name for row in read_images(tmp_path / "images.csv")[0]] == ["P01.svs", "P02.png"]
    assert "Listed as H&E: P02.png" in notes and "figure.png" in notes


def test_a_decimal_comma_in_ome_xml(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif", tissue(256, 256), metadata={"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    )
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('"0.25"', '"2,5E-01"'))
    with open_slide(path) as slide:
        assert slide.mpp == pytest.approx(0.25)


def test_a_model_with_an_estimated_width_takes_only_its_own_stamp_1_features():
    recorded = "STAMP-extract-001_uni, patches of about 64 µm"
    assert is_same_encoder(recorded, "STAMP's STAMP-extract-001_uni, 256 µm patches")
    assert not is_same_encoder(recorded, "STAMP's STAMP-extract-001_ctranspath, 256 µm patches")
    assert not is_same_encoder("uni, patches of about 64 µm", "uni, patches of about 128 µm")


def test_a_spreadsheets_error_is_not_a_patient(tmp_path):
    (tmp_path / "images.csv").write_text("patient,modality,path\nNA,he,a.svs\n#N/A,he,b.svs\n")
    with pytest.raises(InputError, match=r"^images.csv, row 3: the patient is blank or an error"):
        read_images(tmp_path / "images.csv")


def test_a_spreadsheets_error_is_not_a_blank_pixel_size(tmp_path):
    (tmp_path / "images.csv").write_text("patient,modality,path,mpp\nA,he,a.svs,NA\nB,he,b.svs,#DIV/0!\n")
    with pytest.raises(InputError, match=r'^images.csv, row 3: "mpp" is "#DIV/0!"'):
        read_images(tmp_path / "images.csv")
