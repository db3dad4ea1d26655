"""Segmenting a slide into a tissue map."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from trigone.core.arrays import Integers, Mask
from trigone.core.progress import Progress, silent
from trigone.core.tissue import EMPTY
from trigone.core.tissue_map import TissueMap
from trigone.he.classifier import Classifier
from trigone.he.tiling import Tiling
from trigone.io.slides.blocks import read_blocks
from trigone.io.slides.slide import Slide
from trigone.nn.devices import to_device


def segment(
    slide: Slide, classifier: Classifier, *, chosen: Mask | None = None, progress: Progress = silent
) -> TissueMap:
    """Classify the tiles of a slide, and return its tissue map.

    Tiles overlap by half, and each is classified on its own, as the H&E paper's BlaPaSeg does. Tissue is not detected
    first, and no file is written; `trigone.segment_slides` does both.

    Parameters
    ----------
    slide : Slide
        An open slide, from `trigone.io.open_slide`.
    classifier : Classifier
        The loaded tissue model.
    chosen : ndarray of bool, shape (rows, columns), optional
        The tiles of the map to classify. The others get the class "empty". By default every tile is classified.
    progress : callable, optional
        Called with the task's name, the number of tiles done and their total.

    Returns
    -------
    TissueMap
        The map, with `probabilities` (class, row, column), `classes`, `labels` and `stride_um`. The probabilities are
        NaN for a tile that could not be read.

    Examples
    --------
    >>> from trigone import he, io
    >>> classifier = he.Classifier(he.find_model("models/tissue"))
    >>> with io.open_slide("slide.svs") as slide:
    ...     tissue_map = he.segment(slide, classifier)
    """
    model = classifier.model
    device = classifier.predictor.device
    tiling = Tiling.of(slide, model.tile_um, model.input_px)
    wanted = np.ones(tiling.shape, bool) if chosen is None else chosen
    total = int(wanted.sum())
    size, step = tiling.windows.size, tiling.windows.step
    positions: list[Integers] = []

    def tiles() -> Iterator[Tensor]:
        for block in read_blocks(slide, tiling.windows, wanted):
            ready = np.argwhere(block.ready)
            positions.append(np.add(ready, (block.row, block.column)))
            pixels = to_device(torch.from_numpy(block.pixels), device)
            windows = pixels.unfold(0, size, step).unfold(1, size, step).permute(0, 1, 3, 4, 2)
            for part in to_device(torch.from_numpy(ready), device).split(classifier.predictor.batch_size):
                yield windows[part[:, 0], part[:, 1]]

    classifier.predictor.expect(total)
    progress("Classifying tiles", 0, total)
    found = classifier(tiles(), lambda done: progress("Classifying tiles", done, total))
    probabilities = np.zeros((model.config.num_classes + 1, *tiling.shape), np.float32)
    probabilities[-1, ~wanted] = 1
    probabilities[:, wanted] = np.nan
    if len(found):
        rows, columns = np.concatenate(positions).T
        probabilities[:, rows, columns] = np.pad(found, ((0, 0), (0, 1))).T
    return TissueMap.from_labels(
        probabilities,
        (*model.label_classes, EMPTY),
        stride_um=tiling.stride_um,
        tile_um=tiling.tile_um,
        model=model.folder.name,
        trained_on=model.config.trigone.trained_on,
        frame=slide.frame,
    )
