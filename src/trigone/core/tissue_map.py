"""Class probabilities on a regular grid over a slide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trigone.core.arrays import Floats, Integers
from trigone.core.errors import InputError
from trigone.core.tissue import EMPTY, class_names

UNREADABLE = -1


@dataclass(frozen=True)
class PixelFrame:
    """Level 0 of a slide. QuPath counts pixels from `origin_px`, the corner of the scanned area."""

    mpp: float
    size_px: tuple[int, int]
    origin_px: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class TissueMap:
    """`probabilities` has axes class, row, column, and is NaN where the slide could not be read.

    Cell (i, j) is the tile whose top left corner lies j strides right of and i strides below the slide's origin.
    It is drawn as a stride-wide square centred on that tile.
    """

    probabilities: Floats
    classes: tuple[str, ...]
    stride_um: float
    tile_um: float
    model: str = "unnamed"
    trained_on: str = "unrecorded data"
    frame: PixelFrame | None = None
    weights: str = ""  # a digest of the model's, where that is known

    def __post_init__(self) -> None:
        shape = self.probabilities.shape
        if len(shape) != 3 or shape[0] != len(self.classes):
            raise InputError(f"A tissue map of {len(self.classes)} classes needs axes class, y, x, not shape {shape}.")
        if not (0 < self.stride_um < np.inf and 0 < self.tile_um < np.inf):
            raise InputError(f"A tissue map's stride is {self.stride_um} µm and its tile {self.tile_um} µm.")
        if (self.probabilities < -1e-6).any() or (abs(self.probabilities.sum(0) - 1) > 0.02).any():
            raise InputError("A tissue map holds probabilities: each cell's are 0 or more and sum to 1, or are NaN.")

    @classmethod
    def from_labels(cls, probabilities: Floats, labels: Sequence[str], **fields: Any) -> Self:
        """A map from channels in any spelling. Channels of one class are summed, and `empty` is added if absent."""
        names = class_names(labels)
        if len(names) != len(probabilities):
            raise InputError(f"A tissue map has {len(probabilities)} channels but {len(names)} class names.")
        classes = tuple(dict.fromkeys((*names, EMPTY)))
        belongs = np.equal.outer(classes, names).astype(np.float32)
        merged = np.einsum("cl,l...->c...", belongs, probabilities.astype(np.float32))
        return cls(merged, classes, **fields)

    @property
    def labels(self) -> Integers:
        """The segmentation: each cell's likeliest class as an index into `classes`, or `UNREADABLE`."""
        return np.where(np.isnan(self.probabilities).any(0), UNREADABLE, self.probabilities.argmax(0))

    @property
    def margin_um(self) -> float:
        """The distance from the slide's origin to the first drawn square."""
        return (self.tile_um - self.stride_um) / 2
