"""The step that turns a tissue map into biomarkers, QuPath annotations and an overview picture."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pandas as pd
from PIL import Image

from trigone.core.layout import BIOMARKERS, OVERVIEW
from trigone.core.progress import Progress
from trigone.core.tissue import EMPTY, NON_ROI, class_colours
from trigone.core.tissue_map import UNREADABLE, TissueMap
from trigone.he.composition import Composition
from trigone.he.regions import class_areas
from trigone.he.steps.job import GEOJSON
from trigone.io.geojson import Shape, write_shapes
from trigone.io.table import write_table
from trigone.io.tissue_map import read_tissue_map
from trigone.render.slide_overview import draw_overview


def measure_map(
    *, out: Path, progress: Progress, name: str, path: Path, stride_um: float | None, thumbnail: Path | None
) -> dict[str, Any]:
    """Write the map's results into `out`, and return the sums that pooling per patient needs."""
    tissue_map = read_tissue_map(path, stride_um=stride_um)
    labels = tissue_map.labels
    composition = Composition.of(labels, tissue_map.classes, tissue_map.stride_um)
    source = {"model": tissue_map.model, "trained_on": tissue_map.trained_on}
    quality = {
        "tissue_mm2": composition.tissue_tiles * tissue_map.stride_um**2 / 1e6,
        "unreadable_cells": int((labels == UNREADABLE).sum()),
    }
    counts = {f"{each}_cells": count for each, count in composition.cells.items()}
    row = {
        "image": name,
        **composition.biomarkers,
        **quality,
        **counts,
        "flags": "; ".join(composition.flags),
        **source,
    }
    write_table(pd.DataFrame([row]), out / BIOMARKERS)
    if tissue_map.frame:
        colours = dict(zip(tissue_map.classes, class_colours(tissue_map.classes), strict=True))
        shapes = [Shape(area, label) for label, area in class_areas(tissue_map).items()]
        write_shapes(shapes, out / GEOJSON, tissue_map.frame, colours, source)
    overview = np.asarray(_draw(tissue_map, composition, name, thumbnail))
    # Pillow tries every filter on every row, which takes twice as long and saves a twentieth of the bytes.
    (out / OVERVIEW).write_bytes(imagecodecs.png_encode(overview, 3, filter=imagecodecs.PNG.FILTER.UP))
    made = {"classes": sorted(tissue_map.classes), "stride_um": tissue_map.stride_um, "weights": tissue_map.weights}
    summary = {"composition": asdict(composition), "quality": quality, "flags": composition.flags}
    return summary | source | {"made": made | source}


def _draw(tissue_map: TissueMap, composition: Composition, name: str, thumbnail: Path | None) -> Image.Image:
    total = composition.tissue_tiles
    proportions = {}
    if total:
        proportions = {each: count / total for each, count in composition.cells.items() if each not in (EMPTY, NON_ROI)}
    notes = [f'Segmented by the model "{tissue_map.model}", trained on {tissue_map.trained_on}.']
    if composition.flags:
        notes.append(f"Note: {'; '.join(composition.flags)}.")
    pixels = np.asarray(Image.open(thumbnail)) if thumbnail else None
    return draw_overview(tissue_map, pixels, title=name, shares=proportions, notes=notes)
