"""QuPath's GeoJSON. The file counts pixels from the corner of the scanned area; Trigone counts µm from the origin."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry import mapping, shape

from trigone.core.errors import ImageError, cause
from trigone.core.tissue_map import PixelFrame
from trigone.io.atomic import write_text

LARGEST_FILE_MB = 500


@dataclass(frozen=True)
class Shape:
    """A valid geometry in micrometres, with its QuPath classification and name, each "" if it has none."""

    area: shapely.Geometry
    label: str = ""
    name: str = ""
    locked: bool = True  # QuPath does not let a locked shape be moved or reshaped


def read_shapes(path: str | Path, frame: PixelFrame) -> list[Shape]:
    """The areas in any kind of QuPath export. Holes stay holes, and outlines that cross themselves are mended."""
    return [found for found in read_annotations(path, frame) if found.area.area > 0]


def read_annotations(path: str | Path, frame: PixelFrame) -> list[Shape]:
    """`read_shapes`, with the points and lines too."""
    path = Path(path)
    try:
        if path.stat().st_size > LARGEST_FILE_MB * 1e6:
            raise ImageError(f"{path.name} is over {LARGEST_FILE_MB} MB. Export the annotations without the cells.")
        document = json.loads(path.read_bytes())
        features = document if isinstance(document, list) else document.get("features", [document])
        shapes = [_shape(feature, frame) for feature in _with_children(features) if _is_annotation(feature)]
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as e:
        raise ImageError(f"{path.name} cannot be read as GeoJSON ({cause(e)}). Export it from QuPath again.") from e
    return [found for found in shapes if not found.area.is_empty]


def _with_children(features: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for feature in features:
        yield feature
        yield from _with_children((feature.get("properties") or {}).get("childObjects", []))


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
    area = shapely.make_valid(shape(feature.get("geometry", feature)), method="structure", keep_collapsed=False)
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
    features = [
        {
            "type": "Feature",
            "geometry": mapping(shapely.transform(each.area, lambda xy: (xy / frame.mpp - frame.origin_px).round(2))),
            "properties": {
                "objectType": "annotation",
                **({"classification": {"name": each.label, "color": colours[each.label]}} if each.label else {}),
                "isLocked": each.locked,
                **({"name": each.name} if each.name else {}),
                **({"metadata": metadata} if metadata else {}),
            },
        }
        for each in shapes
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":")))
