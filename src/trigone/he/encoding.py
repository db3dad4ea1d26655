"""Encoding the chosen patches of a slide as features."""

from collections.abc import Iterator

import numpy as np
import shapely
import torch
from torch import Tensor

from trigone.core.arrays import Floats, Integers, Mask, Pixels
from trigone.core.bag import FeatureBag
from trigone.core.progress import Progress, silent
from trigone.he.patches import Patching
from trigone.he.stain import normalise_stains
from trigone.he.tiling import Tiling, read_tiles
from trigone.io.slides.slide import Slide
from trigone.nn.devices import to_device
from trigone.nn.encoding import LoadedEncoder

_GLASS = 240


def encode(
    slide: Slide,
    tiling: Tiling,
    positions: Integers,
    encoder: LoadedEncoder,
    patching: Patching,
    *,
    area: shapely.Geometry | None = None,
    progress: Progress = silent,
) -> tuple[FeatureBag, Mask, int]:
    """Encode the patches at `positions` (row, column).

    Returns their features in the same order, which patches could be read, and how many were stain-normalised.
    Pixels outside `area` are replaced by the colour of glass, since they may belong to another patient's TMA core.
    """
    xy_um = positions[:, ::-1] * tiling.stride_um
    device = encoder.predictor.device
    order: list[int] = []
    normalised: list[bool] = []

    def stacks() -> Iterator[Tensor]:
        for indices, pixels in read_tiles(slide, tiling, positions):
            order.extend(indices)
            if area is not None:
                _blank_outside(area, pixels, xy_um[indices], tiling.tile_um)
            stack = to_device(torch.from_numpy(pixels), device)
            if patching.stain:
                stack, changed = normalise_stains(stack)
                normalised.extend(changed.tolist())
            yield stack

    encoder.predictor.expect(len(positions))
    progress("Encoding patches", 0, len(positions))
    features = encoder(stacks(), lambda done: progress("Encoding patches", done, len(positions)))
    if not order:
        raise slide.undecodable("its top patches")
    read = np.isin(np.arange(len(positions)), order)
    bag = FeatureBag(features[np.argsort(order)], xy_um[read], tiling.tile_um, f"{encoder.identity}, {patching}")
    return bag, read, sum(normalised)


def _blank_outside(area: shapely.Geometry, patches: Pixels, xy_um: Floats, side_um: float) -> None:
    shapely.prepare(area)
    centres_um = (np.arange(patches.shape[1]) + 0.5) * side_um / patches.shape[1]
    for patch, (x, y) in zip(patches, xy_um, strict=True):
        if not area.contains(shapely.box(x, y, x + side_um, y + side_um)):
            patch[~shapely.intersects_xy(area, x + centres_um, y + centres_um[:, None])] = _GLASS
