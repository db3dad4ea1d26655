"""Each marker is measured on the plane that bears its name, wherever a TIFF keeps the names."""

import numpy as np
import pytest
import tifffile

from trigone.core.errors import ImageError
from trigone.imc.channels import marker_planes
from trigone.imc.discovery import draft_imc
from trigone.imc.markers import are_different, drafted_panel, find_marker, kind_of, marker_key
from trigone.io.imc.formats import read_region
from trigone.io.imc.panel import Channel, Panel, panel_table, read_panel
from trigone.io.imc.plane_names import is_named_outside_ome

METALS = {"DNA1": "Ir191", "CD3": "Er170", "ERα": "Dy162", "ERβ": "Nd148", "CD8": "Sm152"}
PANEL = Panel(tuple(Channel(metal, marker) for marker, metal in METALS.items()))
PLACES = ["ome", "imagej", "page names", "descriptions", "metadata"]


def write(path, place, names):
    """Each plane's pixels are its position."""
    planes = np.arange(len(names), dtype=np.float32)[:, None, None] * np.ones((6, 7), np.float32)
    if place in ("page names", "descriptions"):
        with tifffile.TiffWriter(path) as tiff:
            for plane, name in zip(planes, names, strict=True):
                code = 285 if place == "page names" else 270
                text = name.encode()
                options = {"extratags": [(code, "s", 0, text, False)]} if code == 285 else {"description": text}
                tiff.write(plane, metadata=None, **options)
    else:
        metadata = {"axes": "CYX"} | ({"Labels": names} if place == "imagej" else {"Channel": {"Name": names}})
        options = {"ome": place == "ome", "imagej": place == "imagej", "photometric": "minisblack"}
        tifffile.imwrite(path, planes, metadata=metadata, **options)
    return path


def planes_of(path, panel=PANEL):
    raw = read_region(path, "")
    return raw.planes[marker_planes(raw.acquisition, panel, panel.markers), 0, 0].tolist()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("spelling", ["{0}({1}Di)", "{0}", "{1}", "{1}_{0}", "{0} (159)"])
def test_planes_in_any_order_are_matched_by_name(tmp_path, place, spelling):
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(list(METALS)).tolist()
        names = [spelling.format(marker, METALS[marker]) for marker in order] + ["80ArAr(ArAr80Di)"] * seed
        path = write(tmp_path / "a.tiff", place, names)
        assert planes_of(path) == [order.index(marker) for marker in METALS]
    assert is_named_outside_ome(path) == (place != "ome")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("spelling", ["Channel {}", "c:{}/5 - core.tif", "{}"])
def test_names_that_only_number_the_planes_leave_the_panels_order(tmp_path, place, spelling):
    path = write(tmp_path / "a.tiff", place, [spelling.format(number) for number in range(1, 6)])
    assert planes_of(path) == [0, 1, 2, 3, 4] and not is_named_outside_ome(path)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["DNA1", "CD20", "ERα", "ERβ", "CD8"], 'no channel for CD3 .* other planes are "CD20"'),
        (
            ["Ir191", "CD8(Er170Di)", "Dy162", "Nd148", "CD3(Sm152Di)"],
            "has CD3 on Sm152, but the panel has it on Er170",
        ),
        (["CD3", "", "", "", ""], "no channel for DNA1"),
    ],
)
def test_names_that_contradict_the_panel_are_refused(tmp_path, names, words):
    with pytest.raises(ImageError, match=words):
        planes_of(write(tmp_path / "a.tiff", "page names", names))


def test_unnamed_planes_follow_the_panel_if_the_named_ones_do(tmp_path):
    assert planes_of(write(tmp_path / "a.tiff", "ome", ["DNA1", "", "", "ERβ", ""])) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("place", PLACES[1:])
@pytest.mark.parametrize("spelling", ["core7_c{:02}", "ROI 3-{:04}", "Slice {} of 5"])
def test_names_that_differ_only_in_a_count_leave_the_panels_order(tmp_path, place, spelling):
    path = write(tmp_path / "a.tiff", place, [spelling.format(number) for number in range(1, 6)])
    assert planes_of(path) == [0, 1, 2, 3, 4]


def test_planes_that_are_named_after_their_files_are_matched(tmp_path):
    names = [f"core 7_{marker}.tif" for marker in reversed(METALS)]
    assert planes_of(write(tmp_path / "a.tiff", "imagej", names)) == [4, 3, 2, 1, 0]


def test_another_spelling_in_the_panels_order_is_its_marker(tmp_path):
    assert planes_of(write(tmp_path / "a.tiff", "imagej", ["DNA1", "CD3e", "ERa", "ER-beta", "CD8α"])) == [*range(5)]
    with pytest.raises(ImageError, match="no channel for ERα"):
        planes_of(write(tmp_path / "a.tiff", "imagej", ["DNA1", "CD3", "ERb", "ERa", "CD8"]))


def test_init_drafts_the_panel_of_an_mcd_viewer_export(tmp_path):
    path = write(tmp_path / "a.tiff", "page names", ["80ArAr(ArAr80Di)", "170Er_CD3(Er170Di)", "DNA1(Ir191Di)"])
    other = write(tmp_path / "b.tiff", "page names", ["DAPI", "CD3", "CD8"])
    draft = draft_imc(tmp_path, [path, other])
    assert draft.rows == [{"path": "a.tiff"}]
    assert draft.files["panel.csv"].query("keep == 1")["name"].tolist() == ["CD3", "DNA1"]


def test_different_markers_keep_different_keys(tmp_path):
    panel = drafted_panel(["Er170", "Sm152", "Nd148", "Dy162", "Dy163"], ["CD3", "CD3", "CD31", "ERα", "ERβ"])
    assert len({marker_key(name) for name in panel.markers}) == 5
    assert [kind_of(name) for name in panel.markers[:3]] == ["cd3", "cd3", "cd31"]
    panel_table(panel).to_csv(tmp_path / "panel.csv", index=False)
    assert read_panel(tmp_path / "panel.csv") == panel
    assert find_marker("PD-1", ["PD1", "PD-1"]) == "PD-1" and find_marker("ERα", ["ERβ"]) is None


def test_synonyms_are_not_taken_for_different_markers():
    assert are_different("CD3", "CD20") and are_different("ERα", "ERβ")
    for pair in [("CD8", "CD8a"), ("PD-L1", "CD274"), ("CD45RO", "CD45"), ("αSMA", "SMA"), ("CD3", "")]:
        assert not are_different(*pair)
