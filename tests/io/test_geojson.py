import gzip
import json
import zipfile

import pytest
import shapely
from making import box, feature, write_geojson

from trigone.core import limits
from trigone.core.errors import ImageError
from trigone.core.tissue_map import PixelFrame
from trigone.io.geojson import (
    Shape,
    find_geojson,
    geojson_stem,
    read_contents,
    read_cores,
    read_outline,
    read_shapes,
    write_shapes,
)

FRAME = PixelFrame(0.5, (1000, 1000), (100, 200))
HOLED = feature(box(0, 0, 40, 40), box(10, 10, 20, 20), label="Tumor")


@pytest.mark.parametrize(
    "document",
    [
        {"type": "FeatureCollection", "features": [HOLED]},
        [HOLED],
        HOLED,
        {"geometry": None, "properties": {"childObjects": [HOLED]}},
        HOLED["geometry"],
    ],
)
def test_every_kind_of_export_keeps_its_hole_and_is_offset_by_the_bounds(tmp_path, document):
    (tmp_path / "a.geojson").write_text(json.dumps(document), encoding="utf-8-sig")
    (shape,) = read_shapes(tmp_path / "a.geojson", FRAME)
    assert shape.area.bounds == (50, 100, 70, 120) and shape.area.area == (1600 - 100) / 4


def test_a_bow_tie_is_mended_and_points_and_cells_are_passed_over(tmp_path):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}, "properties": None}
    cell = feature(box(0, 0, 5, 5)) | {"properties": {"objectType": "cell"}}
    path = write_geojson(tmp_path / "a.geojson", feature([[0, 0], [20, 20], [20, 0], [0, 20], [0, 0]]), point, cell)
    (shape,) = read_shapes(path, FRAME)
    assert shape.area.is_valid and shape.area.area == 200 / 4


@pytest.mark.parametrize(
    "text", ["", "{", "3", '{"a": 1}', '[{"geometry": {"type": "Polygon", "coordinates": [[[1]]]}}]']
)
def test_bad_files_are_named(tmp_path, text):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(ImageError, match=r"a\.geojson cannot be read"):
        read_shapes(tmp_path / "a.geojson", FRAME)


def test_exports_are_in_qupaths_pixels_with_a_colour_beside_the_class(tmp_path):
    write_shapes([Shape(shapely.box(50, 100, 70, 120), "tumour")], tmp_path / "a.geojson", FRAME, {"tumour": (1, 2, 3)})
    (written,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert written["properties"]["classification"] == {"name": "tumour", "color": [1, 2, 3]}
    assert shapely.geometry.shape(written["geometry"]).bounds == (0, 0, 40, 40)


def test_real_exports(shared):
    found = {path.name: read_shapes(path, FRAME) for path in (shared / "data/he/geojson").iterdir()}
    assert [shape.label for shape in found["histoqc_geojson_example.json"]] == ["Tumor", "Invborder"]
    assert [shape.name for shape in found["dlup_qupath05.geojson"]] == ["UT", "I", "I"]
    assert len(found["histoqc_holed.geojson"][0].area.interiors) == 1
    assert len(found["qupath_polygon.geojson"][0].area.geoms) == 3


def packed(path, data):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(path.stem, data)
    else:
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.mark.parametrize("suffix", [".geojson", ".geojson.gz", ".geojson.zip"])
@pytest.mark.parametrize(
    ("encoding", "label"), [("utf-8", "Nécrose"), ("cp1252", "Nécrose"), ("utf-16", "ERα"), ("gbk", "肿瘤区域")]
)
def test_compressed_files_in_any_encoding(tmp_path, suffix, encoding, label):
    text = json.dumps([feature(box(0, 0, 40, 40), label=label)], ensure_ascii=False)
    path = packed(tmp_path / f"a.1{suffix}", text.encode(encoding))
    assert [(shape.label, shape.area.area) for shape in read_shapes(path, FRAME)] == [(label, 400)]
    write_shapes([shape := Shape(shapely.box(50, 100, 60, 110))], path, FRAME, {})
    assert read_shapes(path, FRAME)[0].area.equals(shape.area)
    assert geojson_stem(path) == "a.1" and find_geojson(tmp_path, "a.1") == path
    assert geojson_stem(tmp_path / "cells.csv.gz") is None and find_geojson(tmp_path, "a") is None


@pytest.mark.parametrize("suffix", [".gz", ".zip"])
def test_the_size_limit_is_on_the_unpacked_text_and_not_on_its_lines(tmp_path, monkeypatch, suffix):
    path = packed(tmp_path / f"a.geojson{suffix}", json.dumps([HOLED]).encode() + b" " * 17 * limits.MB)
    assert len(read_shapes(path, FRAME)) == 1
    monkeypatch.setattr(limits, "GEOJSON_BYTES", limits.Limit(2, "MB", ""))
    with pytest.raises(ImageError, match="the limit is 2 MB"):
        read_shapes(path, FRAME)


def qupath_object(kind, name="", children=()):
    properties = {"objectType": kind, "name": name, "childObjects": list(children)}
    return feature(box(0, 0, 9, 9)) | {"properties": properties}


def test_only_annotations_are_read_and_the_core_that_a_region_names(tmp_path):
    others = [qupath_object(kind) for kind in ("tile", "cell", "detection", "tma_core")]
    others += [HOLED | {"id": kind, "properties": {}} for kind in ("PathTileObject", "TMACoreObject")]
    cores = [qupath_object("tmaCore", "A-1", [qupath_object("annotation", "inside")]), qupath_object("tmaCore", "A-2")]
    path = write_geojson(tmp_path / "a.geojson", *others, *cores)
    assert [shape.name for shape in read_shapes(path, FRAME)] == ["inside"]
    assert [shape.name for shape in read_outline(path, FRAME)] == ["inside"]
    assert [shape.name for shape in read_outline(path, FRAME, "A-2")] == ["inside", "A-2"]
    assert [shape.name for shape in read_cores(path, FRAME) if shape.name] == ["A-1", "A-2"]
    assert read_contents(path) == ({"annotation", "tile", "cell", "detection", "TMA core"}, {""})


def test_an_outline_without_annotations_says_what_it_holds(tmp_path):
    cores = write_geojson(tmp_path / "a.geojson", qupath_object("tmaCore", "A-1"), qupath_object("tmaCore", "A-2"))
    with pytest.raises(ImageError, match=r'no TMA core "A1".*write "A-1" or "A-2"'):
        read_outline(cores, FRAME, "A1")
    with pytest.raises(ImageError, match="has 2 tiles, but no annotated area"):
        read_outline(write_geojson(tmp_path / "b.geojson", *[qupath_object("tile")] * 2), FRAME)
