"""Cleaning an acquisition's pixels, and assessing its staining."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np
import pandas as pd

from trigone.cells.levels import blurred
from trigone.core.arrays import Floats, Mask
from trigone.io.imc_image import ImcImage

_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_CHUNK_PIXELS, _PRECISION = 4096, 1e-6


def filter_hot_pixels(plane: Floats, threshold: float) -> Floats:
    """A pixel more than `threshold` above the largest of the eight around it takes that value, as in steinbock."""
    largest = cv2.dilate(np.fmax(plane, np.float32(0)), _RING)  # what was never acquired counts as 0
    return np.where(plane - largest > threshold, largest, plane)


def compensate(planes: Floats, channels: Sequence[str], spillover: pd.DataFrame) -> None:
    """Undo spillover in place, by non-negative least squares for each pixel, as CATALYST does."""
    matrix = spillover.reindex(index=channels, columns=channels).fillna(0).to_numpy(float, copy=True)
    np.fill_diagonal(matrix, 1)
    linked = np.flatnonzero((matrix != 0).sum(axis=0) + (matrix != 0).sum(axis=1) > 2)
    if not len(linked):
        return
    matrix = matrix[np.ix_(linked, linked)]
    gram = matrix @ matrix.T
    low, high = np.linalg.eigvalsh(gram)[[0, -1]]
    # Projected gradient descent with the optimal step. The matrix is near the identity, so a dozen rounds are enough.
    step, rate = 2 / (low + high), max((high - low) / (high + low), _PRECISION)
    keep, push = (np.eye(len(gram)) - step * gram).astype(np.float32), (step * matrix).astype(np.float32)
    flat = planes.reshape(len(planes), -1)
    for start in range(0, flat.shape[1], _CHUNK_PIXELS):
        true = flat[linked, start : start + _CHUNK_PIXELS]
        pushed = push @ true
        for _ in range(int(np.ceil(np.log(_PRECISION) / np.log(rate)))):
            true = np.maximum(keep @ true + pushed, 0)
        flat[linked, start : start + _CHUNK_PIXELS] = true


def picked_in_place(planes: Floats, wanted: Sequence[int]) -> Floats:
    """`planes[wanted]` without copying the image: the planes are swapped to its front. `wanted` has no repeats."""
    order = list(range(len(planes)))
    for place, plane in enumerate(wanted):
        at = order.index(plane)
        if at != place:
            planes[[place, at]] = planes[[at, place]]
            order[place], order[at] = order[at], order[place]
    return planes[: len(wanted)]


def acquired(planes: Floats) -> Mask:
    """The pixels that have a value in any plane."""
    return ~np.isnan(np.fmax.reduce(planes))


def _live_planes(image: ImcImage, markers: Collection[str]) -> list[Floats]:
    """Views of the planes of those `markers` that are not dead."""
    named = (plane for name, plane in zip(image.channels, image.pixels, strict=True) if name in markers)
    return [plane for plane in named if not np.isnan(plane).all()]


def summed(image: ImcImage, markers: Collection[str]) -> Floats:
    """The summed counts of those `markers` that are not dead."""
    return sum(_live_planes(image, markers), np.zeros(image.pixels.shape[1:], np.float32))


def is_dead(plane: Floats) -> bool:
    """Whether a channel is dead: constant wherever it was acquired. A live detector always counts some noise."""
    return not np.fmax.reduce(plane, axis=None) > np.fmin.reduce(plane, axis=None)


def smoothed(plane: Floats, mpp: float, sigma_um: float) -> Floats:
    """The plane blurred to reduce its shot noise. NaN becomes 0."""
    return blurred(np.fmax(plane, np.float32(0)), sigma_um / mpp)


def blend(image: ImcImage, markers: Collection[str], *, smooth_um: float) -> Floats:
    """The mean of the live `markers`, each scaled by its own bright pixels so that none dominates. NaN becomes 0."""
    planes = _live_planes(image, markers)
    total = np.zeros(image.pixels.shape[1:], np.float32)
    for plane in planes:
        known = smoothed(plane, image.mpp, smooth_um)
        lit = known[known > 0]
        if len(lit):
            total += np.minimum(known / np.quantile(lit[:: len(lit) // 50_000 + 1], 0.995), 1)
    return total / max(len(planes), 1)


def nuclear_clarity(nuclear: Floats, mpp: float) -> float:
    """The correlation of a nuclear stain with itself 1 µm away: near 0 for noise, and near 1 for clear nuclei."""
    factor = round(1 / mpp)
    if factor > 1:  # finer pixels count fewer ions each
        height, width = (side // factor for side in nuclear.shape)
        nuclear = nuclear[: height * factor, : width * factor].reshape(height, factor, width, factor).sum(axis=(1, 3))
    known = ~np.isnan(nuclear[:, :-1] + nuclear[:, 1:])
    left, right = nuclear[:, :-1][known], nuclear[:, 1:][known]
    return float(np.corrcoef(left, right)[0, 1]) if len(left) and np.ptp(left) and np.ptp(right) else 0.0
