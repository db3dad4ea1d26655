"""Which of the shapes drawn on a slide are excluded, and which are training labels that outline nothing."""

import re
from functools import lru_cache
from pathlib import Path

from trigone.core.errors import ImageError
from trigone.core.limits import MB
from trigone.core.outline_classes import ARTEFACT, outline_kind
from trigone.core.tissue import CLASSES, NON_ROI, class_name
from trigone.io.folders import file_version
from trigone.io.geojson import Shape, read_contents
from trigone.modality.outlines import kind_of_shape

_MOST_PLANNED_BYTES = 10 * MB


def is_ignored(shape: Shape) -> bool:
    """Whether the shape marks an artefact. Raises an `ImageError` if its class is ambiguous."""
    return class_name(shape.label) == NON_ROI or kind_of_shape(shape, excluding=ARTEFACT) == "excluded"


def is_training_label(label: str) -> bool:
    """Whether a class names a kind of tissue, as "Stroma", "Tumor: Positive" and "Necrosis" do."""
    base = re.split(r"[:(\[]", label)[0]
    return class_name(base) in CLASSES or outline_kind(label) in ("excluded", "ambiguous")


def needs_more_than_spelling(path: Path, *, with_labels: bool) -> bool:
    """Whether a file has tiles, TMA cores, or classes whose role does not follow from `class_name` alone.

    It is false for a file that is unreadable, or too large to read while planning.
    """
    try:
        if not path.is_file() or path.stat().st_size > _MOST_PLANNED_BYTES:
            return False
        kinds, labels = _contents(path, file_version(path))
    except ImageError:
        return False
    others = [label for label in labels if class_name(label) not in CLASSES]
    if kinds & {"tile", "TMA core"} or any(
        outline_kind(each, ARTEFACT) in ("excluded", "ambiguous") for each in others
    ):
        return True
    return not with_labels and any(map(is_training_label, others))


@lru_cache(maxsize=16)
def _contents(path: Path, version: object) -> tuple[set[str], set[str]]:
    """`read_contents`, once for all the steps and TMA cores that share a file."""
    return read_contents(path)
