"""Converting a tissue map into polygons."""

import numpy as np
import shapely

from trigone.core.tissue import EMPTY
from trigone.core.tissue_map import TissueMap


def class_areas(tissue_map: TissueMap) -> dict[str, shapely.Geometry]:
    """The area of each class that occurs, except "empty", in the slide's micrometres."""
    labels = tissue_map.labels
    areas = {}
    for index, name in enumerate(tissue_map.classes):
        # Joining runs of tiles along a row is much faster than joining single tiles.
        rows, edges = np.nonzero(np.diff(labels == index, axis=1, prepend=False, append=False))
        if name != EMPTY and len(rows):
            area = shapely.union_all(shapely.box(edges[::2], rows[::2], edges[1::2], rows[::2] + 1)).simplify(0)
            areas[name] = shapely.transform(area, lambda xy: xy * tissue_map.stride_um + tissue_map.margin_um)
    return areas
