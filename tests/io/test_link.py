import pytest

from trigone.io.link import link_files

PATIENTS = ["P1", "P10", "P2", "P2-1", "B1", "H5", "TCGA-2F-A9KO", "7", "007", "12", "40", "1072", "张三"]


@pytest.mark.parametrize(
    ("path", "patient"),
    [
        ("he/p1.svs", "P1"),
        ("P10_HE.ome.tif", "P10"),
        ("P100.svs", None),
        ("XP1.svs", None),
        ("P-01a.svs", "P1"),
        ("P2-1_HE.svs", "P2-1"),
        ("P1_P2.svs", None),
        ("P1/he/slide.h5", "P1"),
        ("P1\\P2.svs", "P2"),
        ("TCGA-2F-A9KO-01Z-00-DX1.195576CF-B1F3-4BD9-0012-4A70AE287D3E.svs", "TCGA-2F-A9KO"),
        ("TCGA-2F-A9KP-01Z-00-DX1.svs", None),
        ("007.svs", "007"),
        ("7_12.svs", "7"),
        ("07.svs", None),
        ("99_12.svs", None),
        ("7/12.svs", None),
        ("7/slide 12.svs", "7"),
        ("HE_40x.svs", None),
        ("Point2203_pt1072_31606.tiff", "1072"),
        ("张三_HE.kfb", "张三"),
    ],
)
def test_links(path, patient):
    assert link_files([path], PATIENTS) == {path: patient}


def test_thousands_of_patients_whose_names_begin_alike():
    truth = {f"scans/2021/BC{number}_HE_2.svs": f"BC{number}" for number in range(5000)}
    assert link_files(list(truth), list(truth.values())) == truth
