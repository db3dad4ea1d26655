"""Reading the fields of an image in which nuclei have been outlined."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from skimage.measure import label

from trigone.cells.train.examples import Outlined
from trigone.cells.train.sources import Pair, channel_indices, is_region, open_mask, paint
from trigone.core.blocks import Window
from trigone.core.errors import ImageError
from trigone.core.tissue import NON_ROI, class_name
from trigone.core.tissue_map import PixelFrame
from trigone.io.geojson import read_shapes
from trigone.io.multiplex.image import Multiplex

LARGEST_FIELD_PX = 8192
_CONTEXT_PX = 32  # read around a region as context, but not used in the loss
_DIAMETERS_PX = 4, 200


def read_nuclei(pair: Pair, image: Multiplex, channels: Sequence[str] = ()) -> list[Outlined]:
    """Read each outlined field: the mean of its `channels`, and its labels."""
    places = channel_indices(image, channels)
    labelled = _from_geojson(pair, image) if pair.is_drawn else _from_mask(pair, image)
    fields = [
        Outlined(image.read(window, places).mean(0, dtype=np.float32), labels, delimited)
        for window, labels, delimited in labelled
        if labels.max() > 0
    ]
    if not fields:
        advice = "Export nuclei as annotations; detections are not read." if pair.is_drawn else "Remove it."
        raise ImageError(f"{pair.outlines.name} outlines no nucleus within {pair.image.name}. {advice}")
    for each in fields:
        _check(each, pair)
    return fields


def _check(field: Outlined, pair: Pair) -> None:
    if not _DIAMETERS_PX[0] <= field.diameter_px <= _DIAMETERS_PX[1]:
        raise ImageError(
            f"The outlines in {pair.outlines.name} are typically {field.diameter_px:.0f} px wide, and nuclei must be "
            f"{_DIAMETERS_PX[0]} to {_DIAMETERS_PX[1]}. For outlines of tissue, use --target epithelium."
        )
    between = field.image[field.labels == 0]
    if not len(between) or field.image[field.labels > 0].mean() <= between.mean():
        raise ImageError(
            f"The nuclei of {pair.outlines.name} are no brighter in {pair.image.name} than what lies between them. "
            "Check --channel, and that the outlines belong to this image."
        )


def _from_mask(pair: Pair, image: Multiplex) -> list[tuple[Window, np.ndarray, bool]]:
    """Labels from a mask. Each connected piece of one value is a nucleus, so a binary mask works too."""
    window = _check_size((slice(0, image.shape[0]), slice(0, image.shape[1])), pair)
    with open_mask(pair, image) as mask:
        values = mask.read(window, [0])[0].astype(np.int64)
    return [(window, np.where(values < 0, -1, label(np.maximum(values, 0))).astype(np.int32), True)]


def _from_geojson(pair: Pair, image: Multiplex) -> list[tuple[Window, np.ndarray, bool]]:
    """Each annotated region's window and labels, and whether regions were drawn.

    A region is a shape of the class Region, or a shape drawn around several nuclei. If there is none, the bounding box
    of all nuclei is used.
    """
    shapes = read_shapes(pair.outlines, PixelFrame(1.0, image.shape[::-1]))
    ignored = [each.area for each in shapes if class_name(each.label) == NON_ROI]
    shapes = [each for each in shapes if class_name(each.label) != NON_ROI]
    areas = np.array([each.area for each in shapes], object)
    tree = shapely.STRtree(areas)
    enclosing = np.bincount(tree.query(areas, "contains")[0], minlength=len(areas)) > 3
    delimiting = enclosing | np.array([is_region(each) for each in shapes], bool)
    regions = areas[delimiting] if delimiting.any() or not shapes else [shapely.box(*shapely.total_bounds(areas))]
    fields = []
    for region in shapely.get_parts(shapely.union_all(regions) & shapely.box(0, 0, *image.shape[::-1])):
        if not region.area:
            continue
        window = _check_size(_window(region, image.shape), pair)
        centres = [np.arange(span.start, span.stop) + 0.5 for span in window]
        labels = np.full([len(each) for each in centres], -1, np.int32)
        paint(labels, region, 0, *centres)
        for number, index in enumerate(np.setdiff1d(tree.query(region, "intersects"), np.flatnonzero(delimiting)), 1):
            paint(labels, areas[index], number, *centres)
        for area in ignored:
            paint(labels, area, -1, *centres)
        fields.append((window, labels, bool(delimiting.any())))
    return fields


def _window(region: shapely.Geometry, shape: tuple[int, int]) -> Window:
    left, top, right, bottom = region.bounds
    rows, columns = (
        slice(max(math.floor(start) - _CONTEXT_PX, 0), min(math.ceil(stop) + _CONTEXT_PX, limit))
        for start, stop, limit in ((top, bottom, shape[0]), (left, right, shape[1]))
    )
    return rows, columns


def _check_size(window: Window, pair: Pair) -> Window:
    if (side := max(span.stop - span.start for span in window)) > LARGEST_FIELD_PX:
        advice = "Draw a box of the class Region* around each outlined field." if pair.is_drawn else "Crop it."
        raise ImageError(f"{pair.outlines.name} spans {side:,} px, and the limit is {LARGEST_FIELD_PX:,}. {advice}")
    return window
