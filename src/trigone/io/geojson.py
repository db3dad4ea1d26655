"""QuPath's GeoJSON. The file counts pixels from the corner of the scanned area; Trigone counts µm from the origin."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from trigone.core import limits
from trigone.core.faults import reading
from trigone.core.tissue_map import PixelFrame
from trigone.io.atomic import write_text

_FARTHEST_PX = 1e9  # beyond any image. Repairing an outline would silently drop a corner that is not finite.


@dataclass(frozen=True)
class Shape:
    """A valid geometry in micrometres, with its QuPath classification and name, each "" if it has none."""

    area: shapely.Geometry
    label: str = ""
    name: str = ""
    locked: bool = True  # QuPath does not let a locked shape be moved or reshaped


def read_shapes(path: str | Path, frame: PixelFrame) -> list[Shape]:
    """Read the annotated areas of a GeoJSON file that QuPath exported.

    Holes are kept, and outlines that cross themselves are repaired. Points, lines, cells and other detections are
    skipped.

    Parameters
    ----------
    path : str or Path
        The GeoJSON file, with coordinates in pixels.
    frame : PixelFrame
        The `frame` of the open image, which converts QuPath's pixels to µm.

    Returns
    -------
    list of Shape
        Each has `area` (a shapely geometry, in µm), `label` (its class), `name` and `locked`. A missing class or name
        is "".

    Examples
    --------
    >>> from trigone import io
    >>> with io.open_slide("slide.svs") as slide:
    ...     shapes = io.read_shapes("slide.geojson", slide.frame)
    >>> areas_mm2 = [shape.area.area / 1e6 for shape in shapes]
    """
    return [found for found in read_annotations(path, frame) if found.area.area > 0]


def read_annotations(path: str | Path, frame: PixelFrame) -> list[Shape]:
    """`read_shapes`, with the points and lines too."""
    path = Path(path)
    with reading(path.name, "cannot be read as GeoJSON ({}). Export it from QuPath again."):
        limits.GEOJSON_BYTES.check(path.stat().st_size)
        try:
            document = json.loads(path.read_bytes())
        except RecursionError:
            raise limits.GEOJSON_NESTING.fault() from None
        features = document if isinstance(document, list) else document.get("features", [document])
        shapes = [_shape(feature, frame) for feature in _with_children(features) if _is_annotation(feature)]
    return [found for found in shapes if not found.area.is_empty]


def _with_children(features: list[dict[str, Any]], depth: int = 1) -> Iterator[dict[str, Any]]:
    for feature in features:
        _check_nesting(feature.get("geometry", feature) or {}, depth)
        yield feature
        yield from _with_children((feature.get("properties") or {}).get("childObjects", []), depth + 1)


def _check_nesting(geometry: dict[str, Any], depth: int) -> None:
    limits.GEOJSON_NESTING.check(depth, so_far=True)
    for part in geometry.get("geometries", ()):
        _check_nesting(part, depth + 1)


def _is_annotation(feature: dict[str, Any]) -> bool:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType", properties.get("object_type"))
    is_detection = kind in ("cell", "detection") or feature.get("id") in ("PathCellObject", "PathDetectionObject")
    return not is_detection and feature.get("geometry", feature) is not None


def _shape(feature: dict[str, Any], frame: PixelFrame) -> Shape:
    properties = feature.get("properties") or {}
    label = properties.get("classification") or ""
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", []))
    with np.errstate(invalid="ignore"):
        drawn = shape(feature.get("geometry", feature))
    farthest = np.abs(shapely.get_coordinates(drawn)).max(initial=0)
    if not farthest < _FARTHEST_PX:  # also if it is NaN
        raise ValueError(f"a coordinate is {farthest:g}")
    area = shapely.make_valid(drawn, method="structure", keep_collapsed=False)
    return Shape(
        shapely.transform(area, lambda xy: (xy + frame.origin_px) * frame.mpp),
        str(label),
        str(properties.get("name") or ""),
        properties.get("isLocked") is True,
    )


def write_shapes(
    shapes: Iterable[Shape],
    path: Path,
    frame: PixelFrame,
    colours: Mapping[str, tuple[int, int, int]],
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write annotations. QuPath fails to load a classification that has no colour."""
    features = []
    for each in shapes:
        area_px = shapely.transform(each.area, lambda xy: (xy / frame.mpp - frame.origin_px).round(2))
        properties: dict[str, Any] = {"objectType": "annotation"}
        if each.label:
            properties["classification"] = {"name": each.label, "color": colours[each.label]}
        properties["isLocked"] = each.locked
        if each.name:
            properties["name"] = each.name
        if metadata:
            properties["metadata"] = metadata
        features.append({"type": "Feature", "geometry": mapping(area_px), "properties": properties})
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":")))
