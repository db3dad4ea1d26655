"""Reading fields of an image in which epithelium has been annotated."""

import re
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
import shapely
from numpy.random import Generator

from trigone.cells.epithelium import check_resolution
from trigone.cells.levels import resampled
from trigone.cells.train.fit_epithelium import FIELD_MPP, Annotated
from trigone.cells.train.sources import CellSources, Pair, channel_indices, is_region, open_mask, paint
from trigone.core.arrays import Integers
from trigone.core.blocks import Window, blocks
from trigone.core.errors import ImageError
from trigone.core.tissue import NON_ROI, TUMOUR, class_name
from trigone.io.geojson import Shape, read_shapes
from trigone.io.multiplex.image import Multiplex

_FIELD_UM = 400
_EPITHELIUM = re.compile(r"(epi|uro)theli(um|al)|(tumou?r ?)?buds?", re.IGNORECASE)


def read_epithelium(
    pair: Pair, image: Multiplex, sources: CellSources, most: int, random: Generator
) -> list[Annotated]:
    """Read up to `most` annotated fields. If enough fields contain epithelium, at least half of those read do."""
    places = channel_indices(image, sources.channels)
    check_resolution(image.mpp, pair.image.name)
    windows = [each.inner for each in blocks(image.shape, round(_FIELD_UM / image.mpp), 0)]
    windows = [windows[index] for index in random.permutation(len(windows))]
    labelled = (
        _from_geojson(pair, image, windows, sources.roles, most)
        if pair.is_drawn
        else _from_mask(pair, image, windows, most)
    )
    fields = [
        Annotated(
            np.stack([resampled(plane, labels.shape) for plane in image.read(window, places).astype("f4")]), labels
        )
        for window, labels in labelled
        if labels.max() >= 0
    ]
    if not fields:
        raise ImageError(
            f"{pair.outlines.name} has no classified area within {pair.image.name}. In QuPath, give each annotation a "
            "class, such as Tumor or Stroma."
        )
    return fields


def _label_of(shape: Shape, roles: Mapping[str, str]) -> int:
    name = class_name(roles.get(shape.label, shape.label))
    return -1 if name == NON_ROI else int(name == TUMOUR or bool(_EPITHELIUM.fullmatch(name)))


def _field_shape(window: Window, mpp: float) -> tuple[int, int]:
    height, width = (max(round((span.stop - span.start) * mpp / FIELD_MPP), 1) for span in window)
    return height, width


def _choose_fields(with_epithelium: Sequence[int], annotated: Sequence[int], most: int) -> list[int]:
    return list(dict.fromkeys([*with_epithelium[: most // 2], *annotated]))[:most]


def _from_geojson(
    pair: Pair, image: Multiplex, windows: Sequence[Window], roles: Mapping[str, str], most: int
) -> Iterator[tuple[Window, Integers]]:
    """Each chosen field's window and labels. Where shapes overlap the smaller wins, and a region is only background."""
    shapes = [each for each in read_shapes(pair.outlines, image.frame) if each.label]
    shapes.sort(key=lambda each: (not is_region(each), -each.area.area))
    shape_labels = np.array([_label_of(each, roles) for each in shapes], int)
    boxes = [shapely.box(*np.multiply([x.start, y.start, x.stop, y.stop], image.mpp)) for y, x in windows]
    box_of, shape_of = shapely.STRtree([each.area for each in shapes]).query(boxes, "intersects")
    with_epithelium, annotated = (np.unique(box_of[shape_labels[shape_of] >= least]).tolist() for least in (1, 0))
    for index in _choose_fields(with_epithelium, annotated, most):
        labels = np.full(_field_shape(windows[index], image.mpp), -1, np.int8)
        centres = [
            (span.start + (np.arange(side) + 0.5) * (span.stop - span.start) / side) * image.mpp
            for span, side in zip(windows[index], labels.shape, strict=True)
        ]
        for which in np.sort(shape_of[box_of == index]):
            paint(labels, shapes[which].area, shape_labels[which], *centres)
        yield windows[index], labels


def _from_mask(pair: Pair, image: Multiplex, windows: Sequence[Window], most: int) -> Iterator[tuple[Window, Integers]]:
    with open_mask(pair, image) as mask:
        with_epithelium = [index for index, window in enumerate(windows) if mask.read(window, [0]).max() > 0]
        for index in _choose_fields(with_epithelium, range(len(windows)), most):
            values = np.sign(mask.read(windows[index], [0])[0].astype(np.float32))
            size = _field_shape(windows[index], image.mpp)[::-1]
            yield windows[index], cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.int8)
