"""From a slide to its tissue map."""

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
    """Classify each half-overlapping tile on its own, as the H&E paper's BlaPaSeg does.

    `chosen` marks the cells of the map to classify, by default all; the others are empty.
    """
    model, device = classifier.model, classifier.predictor.device
    tiling = Tiling.of(slide, model.tile_um, model.input_px)
    wanted = np.ones(tiling.shape, bool) if chosen is None else chosen
    total, size, step = int(wanted.sum()), tiling.windows.size, tiling.windows.step
    cells: list[Integers] = []

    def tiles() -> Iterator[Tensor]:
        for block in read_blocks(slide, tiling.windows, wanted):
            ready = np.argwhere(block.ready)
            cells.append(np.add(ready, (block.row, block.column)))
            pixels = to_device(torch.from_numpy(block.pixels), device)
            every = pixels.unfold(0, size, step).unfold(1, size, step).permute(0, 1, 3, 4, 2)
            for part in to_device(torch.from_numpy(ready), device).split(classifier.predictor.batch_size):
                yield every[part[:, 0], part[:, 1]]

    classifier.predictor.expect(total)
    progress("Classifying tiles", 0, total)
    found = classifier(tiles(), lambda done: progress("Classifying tiles", done, total))
    probabilities = np.zeros((model.config.num_classes + 1, *tiling.shape), np.float32)
    probabilities[-1, ~wanted] = 1
    probabilities[:, wanted] = np.nan
    if len(found):
        rows, columns = np.concatenate(cells).T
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
