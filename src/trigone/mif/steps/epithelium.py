"""A slide's epithelium as a mask, from the epithelial marker or from a trained model."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trigone.cells.model import CellModel
from trigone.core.arrays import Mask
from trigone.core.blocks import Window, blocks
from trigone.core.progress import Progress
from trigone.io.mif_results import write_epithelium
from trigone.io.multiplex.image import Multiplex, shrunk
from trigone.mif.epithelium import MARGIN_UM, stained_epithelium, working_downsample
from trigone.mif.steps.job import EPITHELIUM, CellJob


def find_epithelium(
    *,
    out: Path,
    progress: Progress,
    job: CellJob,
    channels: Sequence[str],
    threshold: float | None,
    model: CellModel | None,
    device: str,
    block_px: int = 1024,
) -> dict[str, Any]:
    """Write `epithelium.ome.tif`, with pixels of about 1 µm. `channels` are the model's, or the epithelial marker's."""
    with job.opened() as image:
        shrink = working_downsample(image.mpp)
        indices = [image.channels.index(name) for name in channels]
        shape = -(-image.shape[0] // shrink), -(-image.shape[1] // shrink)
        mpp = image.mpp * shrink
        if model:
            find, margin_um = _trained(image, indices, shrink, model, device)
        else:
            limit = np.inf if threshold is None else threshold
            margin_um = MARGIN_UM

            def find(window: Window) -> Mask:
                return stained_epithelium(image.read(window, indices, shrink)[0], limit, mpp)

        parts = list(blocks(shape, block_px, 16 * int(np.ceil(margin_um / mpp / 16))))

        def tiles() -> Iterator[Mask]:
            for done, block in enumerate(parts, 1):
                rows, columns = (slice(side.start * shrink, side.stop * shrink) for side in block.outer)
                yield find((rows, columns))[block.inner_of_outer]
                progress("Finding epithelium", done, len(parts))

        write_epithelium(tiles(), shape, block_px, mpp, out / EPITHELIUM)
    return {}


def _trained(
    image: Multiplex, indices: Sequence[int], shrink: int, model: CellModel, device: str
) -> tuple[Callable[[Window], Mask], float]:
    from trigone.cells.epithelium import EPITHELIUM_MARGIN_UM, epithelium_probability

    def find(window: Window) -> Mask:
        probability = epithelium_probability(image.read(window, indices), image.mpp, model, device)
        return shrunk(probability, [-(-side // shrink) for side in probability.shape], shrink) >= 0.5

    return find, EPITHELIUM_MARGIN_UM
