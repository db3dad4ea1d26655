"""Saving the tissue labels that are drawn in the viewer, in the files that training reads."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from trigone.core.errors import InputError
from trigone.core.layout import EDITS
from trigone.core.tissue import class_colours, class_names
from trigone.core.tissue_map import PixelFrame
from trigone.he.annotate.run import TABLE, path_from
from trigone.io.geojson import Shape, write_shapes
from trigone.modality.edits import LABELS, change_rows, editing, outlines_path
from trigone.modality.image_table import ImageRow


def save_labels(study: Path, image: str, shapes: Sequence[Shape], frame: PixelFrame, seen: str) -> None:
    labels = sorted({shape.label for shape in shapes})
    if not all(labels):
        raise InputError("A label has no class. Give it one, or remove it.")
    with editing(outlines_path(study, LABELS, image), seen) as draft:
        if shapes:
            write_shapes(shapes, draft, frame, dict(zip(labels, class_colours(class_names(labels)), strict=True)))


def list_labels(study: Path, slides: Iterable[ImageRow]) -> None:
    """Write the table of the labelled slides, which `trigone train tissue` takes."""
    folder = study / EDITS / LABELS
    rows = []
    for row in slides:
        path = outlines_path(study, LABELS, row.name)
        if path.exists():
            rows.append((path_from(folder, row.path), path.name, row.patient, row.mpp))
    change_rows(folder / TABLE, lambda: pd.DataFrame(rows, columns=["path", "annotations", "patient", "mpp"]))
