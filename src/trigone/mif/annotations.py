"""Sorting the user's outlines into tissue, tumour and excluded areas, by their QuPath classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import shapely

from trigone.io.cell_tables.layouts import header_key
from trigone.io.geojson import Shape

_CLASSES = {
    "excluded": r".*(necro|art[ei]fact|benign|normal|ignore|exclu|fold|debris|nonroi).*|urothelium",
    "tumour": r"(main|invasive)?(tumou?r|cancer|carcinoma)(core|mass|bulk|area|bed)?|core",
    "tissue": r"tissue|region|roi",
}


@dataclass(frozen=True)
class Drawn:
    """The areas that the user outlined, each empty if there is none. `unused` lists the unrecognised classes."""

    tissue: shapely.Geometry = field(default_factory=shapely.Polygon)
    tumour: shapely.Geometry = field(default_factory=shapely.Polygon)
    excluded: shapely.Geometry = field(default_factory=shapely.Polygon)
    unused: tuple[str, ...] = ()


def sort_shapes(outline: Sequence[Shape], annotations: Sequence[Shape]) -> Drawn:
    """Sort shapes by class. All of `outline` is tissue unless excluded. An unclassified annotation uses its name."""
    areas: dict[str, list[shapely.Geometry]] = {kind: [] for kind in _CLASSES}
    unused = set()
    for shape in outline:
        areas["excluded" if _kind(shape.label) == "excluded" else "tissue"].append(shape.area)
    for shape in annotations:
        if kind := _kind(shape.label or shape.name):
            areas[kind].append(shape.area)
        else:
            unused.add(shape.label or "no class")
    return Drawn(**{kind: shapely.union_all(found) for kind, found in areas.items()}, unused=tuple(sorted(unused)))


def _kind(label: str) -> str:
    return next((kind for kind, pattern in _CLASSES.items() if re.fullmatch(pattern, header_key(label))), "")
