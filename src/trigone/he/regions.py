"""A segmentation as areas."""

import numpy as np
import shapely

from trigone.core.tissue import EMPTY
from trigone.core.tissue_map import TissueMap


def class_areas(tissue_map: TissueMap) -> dict[str, shapely.Geometry]:
    """The area of each class that occurs, but for empty, in the slide's micrometres."""
    labels, areas = tissue_map.labels, {}
    for index, name in enumerate(tissue_map.classes):
        # Runs of cells along a row are far fewer to join than the cells themselves.
        rows, edges = np.nonzero(np.diff(labels == index, axis=1, prepend=False, append=False))
        if name != EMPTY and len(rows):
            cells = shapely.union_all(shapely.box(edges[::2], rows[::2], edges[1::2], rows[::2] + 1)).simplify(0)
            areas[name] = shapely.transform(cells, lambda xy: xy * tissue_map.stride_um + tissue_map.margin_um)
    return areas
