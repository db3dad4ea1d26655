"""Each program's table gives the cells and markers that were written into it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trigone.core.errors import ImageError
from trigone.io.cell_tables.calls import of_type
from trigone.io.cell_tables.formats import read_cell_file, read_cell_table
from trigone.io.cell_tables.names import marker_key

_RANDOM = np.random.default_rng(0)
X, Y = _RANDOM.permutation(40) * 30.0, _RANDOM.permutation(40) * 20.0
CD8, PDL1 = _RANDOM.integers(2, 200, (2, 40)) / 2
NUMBERS = np.arange(1, 41)
QUPATH = {"Centroid X µm": X, "Centroid Y µm": Y}
HALO = {"XMin": X - 6, "XMax": X + 6, "YMin": Y - 6, "YMax": Y + 6}
INFORM = {"Cell X Position": X, "Cell Y Position": Y}


def saved(folder, *parts, encoding="utf-8"):
    pd.concat(map(pd.DataFrame, parts)).to_csv(path := folder / "cells.csv", index=False, encoding=encoding)
    return path


@pytest.mark.parametrize(
    "columns",
    [
        {"Image": "a.tiff", "Object": NUMBERS, "CD8": CD8, "area": 9, "centroid-0": Y, "centroid-1": X},
        {"ImageNumber": 1, "ObjectNumber": NUMBERS, "Location_Center_X": X, "Location_Center_Y": Y}
        | {"Intensity_MeanIntensity_CD8": CD8, "Intensity_MeanIntensityEdge_CD8": 3, "Intensity_MaxIntensity_CD8": 9},
        {"ImageNumber": 1, "Cells_Location_Center_X": X, "Cells_Location_Center_Y": Y}
        | {"Nuclei_Intensity_MeanIntensity_CD8": PDL1, "Cells_Intensity_MeanIntensity_CD8": CD8},
        {"Tile": NUMBERS % 3, "x": X, "y": Y, "CD8": CD8, "homogeneity": PDL1},
        *({"V1": numbers, "x": X, "y": Y, "CD8": CD8} for numbers in (np.cumsum(NUMBERS), NUMBERS * 7 % 41)),
        {"cell_id:cell_id": 1, "region:region": 1, "x:x": X, "y:y": Y, "x_tile:x_tile": 5, "cyc002_ch003:CD8": CD8},
        {"Filename:Filename": ["reg001_X01_Y01", "reg001_X02_Y01"] * 20, "X:X": X, "Y:Y": Y, "Z:Z": 4}
        | {"CD8 - cytotoxic T cells:Cyc_3_ch_2": CD8},
        {" ": NUMBERS, "CD8": CD8, "X": X, "Y": Y, "XM": X + 1, "YM": Y + 1, "Perim.": 7.5, "AR": 1.2},
        {"CD8": CD8, "XM": X, "YM": Y},
        {"X": NUMBERS, "x": X, "y": Y, "CD8": CD8},
        *({name: NUMBERS, "x": X, "y": Y, "CD8": CD8} for name in ("", "Unnamed: 0", "...1", "#", "V1")),
        INFORM | {"Membrane CD8 (Opal 570) Mean (Normalized Counts, Total Weighting)": CD8},
        HALO | {"CD8_Intensity": CD8},
    ],
    ids=lambda columns: ",".join(columns)[:30],
)
def test_positions_in_pixels_and_one_marker(tmp_path, columns):
    path = saved(tmp_path, columns)
    table = read_cell_table(path, mpp=0.25)
    np.testing.assert_allclose(table.xy_um, np.c_[X, Y] / 4)
    assert table.intensities.to_dict("list") == {"CD8": CD8.tolist()}
    with pytest.raises(ImageError, match="Give the pixel size"):
        read_cell_table(path)


@pytest.mark.parametrize(
    "name", ["CD8: Mean", "CD8_Intensity", "CD8", "Cytoplasm: CD8 mean", "ROI: 0.50 µm per pixel: CD8: Mean"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_other_names_of_an_intensity_and_the_columns_that_are_left(tmp_path, name, encoding):
    unused = {"Circularity": 0.5, "CD8: Max": 9, "Smoothed: 25 µm: CD8: Cell: Mean": 7, "Delaunay: Mean distance": 3}
    path = saved(tmp_path, QUPATH | {"Area µm²": 30, name: CD8} | unused, encoding=encoding)
    table = read_cell_table(path)
    assert table.intensities.to_dict("list") == {"CD8": CD8.tolist()}
    assert table.cells.iloc[0].tolist() == [X[0], Y[0], 30]
    assert read_cell_file(path).unused == tuple(unused)


def test_a_table_in_gbk(tmp_path):
    types = ["肿瘤细胞", "淋巴细胞"] * 20
    table = read_cell_table(saved(tmp_path, {"X (μm)": X, "Y (μm)": Y, "type": types, "ERα": CD8}, encoding="gbk"))
    assert (table.cells["type"].tolist(), list(table.intensities)) == (types, ["ERα"])


@given(
    st.lists(st.sampled_from(["Cy5 (CD8)", "Cy5 (PD-L1)", "CD8 (Cy5)", "CD8 (Cy3)", "CD8", "ERα", "ERβ"]), max_size=6)
)
@settings(max_examples=25)
def test_no_two_columns_become_one(tmp_path_factory, names):
    forms = [
        ("Centroid X µm,Centroid Y µm", "1,2", "Cell: {} mean"),
        ("XMin,XMax,YMin,YMax", "1,2,3,4", "{} Cell Intensity"),
        ("Cell X Position,Cell Y Position", "1,2", "Entire Cell {} Mean (Counts)"),
        ("x,y", "1,2", "{}"),
    ]
    values = [place + 2.5 for place in range(len(names))]
    for header, row, form in forms:
        lines = ",".join([header, *map(form.format, names)]), ",".join([row, *map(str, values)])
        (path := tmp_path_factory.mktemp("table") / "cells.csv").write_text("\n".join(lines), encoding="utf-8")
        assert read_cell_table(path, mpp=1).intensities.iloc[0].tolist() == values


def test_halo_dyes_of_one_name_stay_apart(tmp_path):
    dyes = {"Analysis Inputs": "Dye 1:Cy5 (CD8);Dye 2:Cy5 (PD-L1)", "Dye 1 Positive": CD8 > 50, "Dye 2 Positive": False}
    table = read_cell_table(saved(tmp_path, HALO | dyes | {"Dye 2 Cell Intensity": PDL1}), mpp=1)
    assert table.cells.filter(like="+").sum().to_dict() == {"Cy5 (CD8)+": (CD8 > 50).sum(), "Cy5 (PD-L1)+": 0}
    assert list(table.intensities) == ["Cy5 (PD-L1)"]


def test_columns_that_disagree_on_a_marker_stay_apart(tmp_path):
    calls = {"CD8_pos": CD8 > 50, "CD8+": CD8 > 20, "CD3+": PDL1 > 9, "CD3 positive": PDL1 > 9}
    cells = read_cell_table(saved(tmp_path, {"x_um": X, "y_um": Y} | calls)).cells
    expected = {"CD8 (CD8_pos)+": (CD8 > 50).sum(), "CD8 (CD8+)+": (CD8 > 20).sum(), "CD3+": (PDL1 > 9).sum()}
    assert cells.filter(like="+").sum().to_dict() == expected


def test_phenotypes_without_a_sign_in_a_column_of_their_own(tmp_path):
    schemes = {"Phenotype-Immune": ["CD8+", "macrophage", "other", "macrophage"] * 10, "Phenotype-CK": "Other"}
    cells = read_cell_table(saved(tmp_path, INFORM | schemes), mpp=1).cells
    assert cells.filter(like="+").sum().to_dict() == {"CD8+": 10, "macrophage+": 20, "CK+": 0}


def test_greek_letters_tell_markers_apart():
    assert len({marker_key(name) for name in ("ERα", "ERa", "ER-alpha", "er α")}) == 1
    names = ("ER", "ERα", "ERβ", "TCRγδ", "TCRαβ", "PKCθ", "PKCτ", "CD3 #2", "CD32", "肿瘤", "间质")
    assert len(set(map(marker_key, names))) == len(names)


@pytest.mark.parametrize(
    ("cells", "others"),
    [
        ({"Object type": "Cell"}, {"Object type": ["Annotation", "Detection", "Tile", "TMA core"]}),
        (
            {"Object type": "Detection"},
            {"Object type": "Detection", "Classification": ["Subcellular spot: CD8 object"]},
        ),
        ({"Name": "PathCellObject"}, {"Name": ["PathAnnotationObject", "Subcellular cluster: Channel 2 object"]}),
        ({"Name": "Tumor"}, {"Name": ["Tumor"], "Num Detections": 40}),
    ],
)
def test_only_qupaths_cells_are_cells(tmp_path, cells, others):
    others = others | {"Centroid X µm": 3, "Centroid Y µm": 4}
    table = read_cell_table(saved(tmp_path, others, QUPATH | cells | {"Cell: CD8 mean": CD8}))
    assert table.xy_um.tolist() == np.c_[X, Y].tolist()
    assert not table.about["typed"]


def test_nuclei_count_in_an_image_that_has_no_cells_and_annotations_never(tmp_path):
    path = saved(tmp_path, *(QUPATH | {"Image": kind, "Object type": kind} for kind in ("Cell", "Detection")))
    assert len(read_cell_table(path, region="Detection").cells) == 40
    with pytest.raises(ImageError, match="lists annotations or other objects, but no cells"):
        read_cell_table(saved(tmp_path, QUPATH | {"Object type": "Annotation"}))


@pytest.mark.parametrize("shift_px", [0, 1])
def test_a_cell_in_nested_layers_counts_once(tmp_path, shift_px):
    whole = pd.DataFrame(HALO | {"Object Id": NUMBERS, "Analysis Region": "Tissue", "CD8 Positive": CD8 > 50})
    inner = whole[:25].assign(XMax=whole["XMax"] + shift_px, **{"Analysis Region": "Tumour"})
    beside = whole[:5].assign(XMin=whole["XMin"] + 13, XMax=whole["XMax"] + 13, **{"Analysis Region": "Stroma"})
    table = read_cell_table(saved(tmp_path, inner, whole, beside), mpp=1)
    assert table.cells["x_um"].tolist() == [*X, *(X[:5] + 13)]
    assert table.cells["CD8+"].sum() == (CD8 > 50).sum() + (CD8[:5] > 50).sum()
    inner["CD8 Positive"] = ~inner["CD8 Positive"]
    with pytest.raises(ImageError, match='layers "Tissue" and "Tumour" list the same cells, and classify 25'):
        read_cell_table(saved(tmp_path, inner, whole), mpp=1)


def test_copied_rows_count_once_and_contradicting_rows_are_refused(tmp_path):
    cells = pd.DataFrame({"x_um": X, "y_um": Y, "CD8": CD8})
    assert read_cell_table(saved(tmp_path, cells, cells[5:30])).intensities["CD8"].tolist() == CD8.tolist()
    assert len(read_cell_table(saved(tmp_path, cells, cells[:2].assign(CD8=0.25))).cells) == 42
    with pytest.raises(ImageError, match="row 42: an earlier row has the same position but other values"):
        read_cell_table(saved(tmp_path, cells, cells.assign(CD8=CD8 + 1)))


def test_steinbocks_own_measurements_as_it_exports_them(shared, tmp_path):
    folder = shared / "data/imc/bodenmiller_testdata/steinbock"
    images = {
        f"{path.stem}.tiff": pd.read_csv(path).merge(pd.read_csv(folder / "regionprops" / path.name))
        for path in sorted(folder.glob("intensities/*.csv"))
    }
    path = saved(tmp_path, *(table.assign(Image=name) for name, table in images.items()))
    assert len(images) == 15
    for name, theirs in images.items():
        table = read_cell_table(path, region=name, mpp=1)
        assert table.cells.index.tolist() == theirs["Object"].tolist()
        np.testing.assert_allclose(table.cells, theirs[["centroid-1", "centroid-0", "area"]])
        np.testing.assert_allclose(table.intensities, theirs.iloc[:, 1:6], rtol=1e-6)


def test_numbered_cells_whose_rounded_positions_coincide_stay_apart(tmp_path):
    cells = {"cell_id": NUMBERS, "x_um": np.r_[X[:-1], X[0]], "y_um": np.r_[Y[:-1], Y[0]], "cell_type": "Tumour"}
    assert len(read_cell_table(saved(tmp_path, cells)).cells) == 40
    assert len(read_cell_table(saved(tmp_path, cells | {"CD8": np.r_[CD8[:-1], CD8[0]]})).cells) == 39


def test_an_intensity_by_which_the_rows_are_sorted_is_a_marker(tmp_path):
    for values in (np.sort(CD8), np.sort(CD8) // 4):
        assert list(read_cell_table(saved(tmp_path, {"x_um": X, "y_um": Y, "CD8": values})).intensities) == ["CD8"]


def test_annotations_are_no_cells_if_the_positions_were_renamed(tmp_path):
    kinds = ["Annotation"] * 3 + ["CD8+"] * 7 + ["CD8-"] * 30
    cells = read_cell_table(saved(tmp_path, {"Object type": kinds, "x_um": X, "y_um": Y})).cells
    assert len(cells) == 37 and cells["CD8+"].sum() == 7


def test_a_type_without_its_greek_letter_finds_only_the_usual_chain():
    types = pd.Series(["αSMA+", "αSMA-", "ERβ+", "CD8α+", "CD8+"])
    assert [np.flatnonzero(of_type(types, [name])).tolist() for name in ("SMA", "ER", "CD8")] == [[0], [], [4]]
