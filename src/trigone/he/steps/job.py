"""What the H&E workflows are asked and what they leave. It is light, so that planning a run loads no image library."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from trigone.core.stored import KeyFields

MAP, THUMBNAIL = "tissue_map.ome.tif", "thumbnail.jpg"
CLEARED_MAP = "tissue_map_without_artefacts.ome.tif"
GEOJSON, BIOMARKERS = "tissue.geojson", "biomarkers.csv"


@dataclass(frozen=True)
class SlideJob:
    """A slide, and where on it to look."""

    path: Path
    mpp: float | None = None
    tissue_mask: bool = True  # without it, and without an outline, every tile is classified
    mask: Path | None = None  # GeoJSON in which every shape outlines tissue
    annotations: Path | None = None  # GeoJSON in which shapes of a tissue class are training labels, not outlines
    region: str = ""
    artefacts: Path | None = field(default=None, compare=False)  # a step that heeds them is keyed by their file

    key_fields: ClassVar[KeyFields] = ("path", "mpp", "tissue_mask", "mask", "annotations", "region")


@dataclass(frozen=True)
class UnlabelledSlide:
    """A slide to distil a model on."""

    job: SlideJob
    group: str  # its patient, or itself; a group is never split between training and checking
