"""Finding the nuclei of an image in memory, or of a slide block by block."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trigone.cells.maps import SQUARE_PX, Maps, TiledMaps, scaled, within
from trigone.cells.model import CellModel, find_cell_model
from trigone.cells.network import FOREGROUND
from trigone.cells.outlines import CONTEXT_PX, REACH_PX, find_nuclei, to_image_pixels
from trigone.cells.running import runner_of
from trigone.cells.survey import Read, survey
from trigone.core.arrays import Integers, Mask
from trigone.core.blocks import Block, Window, blocks
from trigone.core.errors import InputError
from trigone.core.progress import Progress, silent
from trigone.core.threads import map_ahead

_TASK = "Finding cells"
_SURVEY_PROPORTION = 0.05  # of the task's reported progress


@dataclass(frozen=True)
class LabelledBlock:
    """The nuclei of one block of an image.

    Attributes
    ----------
    block : Block
        The block's windows, as (rows, columns) slices of the image. The `inner` windows cover the image exactly once,
        and `outer` adds a margin.
    labels : ndarray of int32
        The label image of `block.outer`. Nuclei are numbered separately in each block.
    owned : ndarray of int
        The sorted labels of the nuclei whose centres lie in `block.inner`. Each nucleus is owned by exactly one block.
    """

    block: Block
    labels: NDArray[np.int32]
    owned: Integers


def segment(
    nuclear: ArrayLike, *, mpp: float | None = None, model: CellModel | str | Path | None = None, device: str = "auto"
) -> NDArray[np.int32]:
    """Segment the nuclei in an image of a nuclear stain.

    Parameters
    ----------
    nuclear : array-like of shape (height, width)
        The nuclear channel, bright on dark, of any bit depth. NaN or masked pixels count as not acquired.
    mpp : float, optional
        The pixel size in µm. The size of the nuclei is estimated from the image, and `mpp` keeps that estimate
        plausible.
    model : CellModel, str or Path, optional
        A nuclei model, or a reference that `find_cell_model` accepts. The default is the model that Trigone ships.
    device : str, default="auto"
        Where the network runs, such as "cpu" or "cuda:0". "auto" is the first CUDA GPU if there is one, and otherwise
        the CPU.

    Returns
    -------
    ndarray of int32, of shape (height, width)
        The label image: nuclei are numbered from 1, and background is 0.
    """
    image = np.ma.filled(nuclear.astype(np.float32), np.nan) if np.ma.isMaskedArray(nuclear) else np.asarray(nuclear)
    if image.ndim != 2 or image.dtype.kind not in "biuf":
        raise InputError(
            f"The nuclear image must be a 2-D array of numbers, not {image.dtype} of shape {image.shape}. "
            "Pass the nuclear channel alone."
        )
    labels = np.zeros(image.shape, np.int32)
    count = 0
    for found in segment_blocks(image.__getitem__, image.shape, mpp=mpp, model=model, device=device):
        numbers = np.zeros(found.labels.max() + 1, np.int32)
        numbers[found.owned] = count + 1 + np.arange(len(found.owned))
        labels[found.block.outer] += numbers[found.labels]
        count += len(found.owned)
    return labels


def segment_blocks(
    read: Read,
    shape: tuple[int, int],
    *,
    mpp: float | None = None,
    model: CellModel | str | Path | None = None,
    device: str = "auto",
    block_px: int = 2048,
    margin_px: int = 0,
    progress: Progress = silent,
) -> Iterator[LabelledBlock]:
    """Segment the nuclei of a large image block by block, in bounded memory.

    The nuclei are the same as those of `segment`, whatever `block_px` is.

    Parameters
    ----------
    read : callable
        Takes a window, which is a pair of slices (rows, columns), and returns the nuclear channel there. It is called
        from the caller's thread.
    shape : tuple of int
        The image's height and width, in pixels.
    mpp : float, optional
        The pixel size in µm. The size of the nuclei is estimated from the image, and `mpp` keeps that estimate
        plausible.
    model : CellModel, str or Path, optional
        A nuclei model, or a reference that `find_cell_model` accepts. The default is the model that Trigone ships.
    device : str, default="auto"
        Where the network runs, such as "cpu" or "cuda:0". "auto" is the first CUDA GPU if there is one, and otherwise
        the CPU.
    block_px : int, default=2048
        The side of a block without its margin, in pixels.
    margin_px : int, default=0
        The least distance, in pixels, between a block's own nuclei and any edge of `block.outer` that is not the
        image's edge. Neighbouring nuclei in that margin are labelled correctly too.
    progress : callable, optional
        Called with the task's name, the work done and its total.

    Yields
    ------
    LabelledBlock
        Each block in row order. `labels` is the label image of the window `block.outer`, numbered for that block alone.
        `owned` lists the labels of the nuclei whose centres lie in `block.inner`, so each nucleus is owned by exactly
        one block.

    Examples
    --------
    >>> import numpy as np
    >>> from trigone.cells.segmentation import segment_blocks
    >>> y, x = np.indices((240, 240)) % 30 - 15
    >>> image = 1000.0 * (np.hypot(y, x) < 7)  # 64 discs
    >>> sum(len(each.owned) for each in segment_blocks(lambda window: image[window], image.shape, block_px=128))
    64
    """
    if mpp is not None and not 0 < mpp < math.inf:
        raise InputError(f"The pixel size is {mpp} µm. Give a number above 0, or none.")
    run = runner_of(model if isinstance(model, CellModel) else find_cell_model(model), device)
    progress(_TASK, 0, 1)
    found = survey(read, shape, mpp, run, lambda done: progress(_TASK, _SURVEY_PROPORTION * done, 1))
    if found is None:
        parts = list(blocks(shape, block_px, margin_px))
        results: Iterator[LabelledBlock] = map(_blank_block, parts)
    else:
        tiled = TiledMaps(read, shape, found, run)
        parts = list(blocks(shape, block_px, margin_px + math.ceil((REACH_PX + 3) * tiled.square_px / SQUARE_PX) + 1))
        results = _label_blocks(parts, tiled, read, shape)
    for done, result in enumerate(results, 1):
        yield result
        progress(_TASK, 1 - (1 - _SURVEY_PROPORTION) * (1 - done / len(parts)), 1)


def _blank_block(block: Block) -> LabelledBlock:
    return LabelledBlock(block, np.zeros([span.stop - span.start for span in block.outer], np.int32), np.zeros(0, int))


def _label_blocks(parts: list[Block], tiled: TiledMaps, read: Read, shape: tuple[int, int]) -> Iterator[LabelledBlock]:
    """Label the blocks in order. One block is outlined while the network works on the next."""

    def mapped(block: Block) -> Callable[[], LabelledBlock]:
        squares = tiled.around(block.outer, CONTEXT_PX)
        if (maps := tiled.of(squares)) is None:
            return partial(_blank_block, block)
        acquired = np.isfinite(read(block.outer)) if tiled.has_gaps else None
        return partial(_label_block, block, maps, scaled(squares, tiled.square_px), tiled.square_px, acquired, shape)

    return map_ahead(operator.call, map(mapped, parts), threads=2, ahead=2)


def _label_block(
    block: Block, maps: Maps, frame: Window, square_px: int, acquired: Mask | None, shape: tuple[int, int]
) -> LabelledBlock:
    """Label one block, from `maps` that cover the window `frame` of an image of `shape`."""
    working, centres = find_nuclei(maps)
    rows, columns = (np.arange(span.start, span.stop) for span in within(block.outer, frame))
    labels = to_image_pixels(working, maps[FOREGROUND], rows, columns, SQUARE_PX, square_px)
    if acquired is not None:
        labels *= acquired
    places = (2 * centres + 1) * square_px // (2 * SQUARE_PX) + [span.start for span in frame]
    places = np.minimum(places, np.subtract(shape, 1))
    starts, stops = np.transpose([(span.start, span.stop) for span in block.inner])
    present = np.bincount(labels[labels > 0], minlength=len(centres) + 1)[1:] > 0
    centre_is_inside = ((places >= starts) & (places < stops)).all(1)
    return LabelledBlock(block, labels, 1 + np.flatnonzero(present & centre_is_inside))
