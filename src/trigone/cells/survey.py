"""Estimating the intensity and the size of an image's nuclei, once for the whole image."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from trigone.cells.levels import WORKING_DIAMETER_PX, Levels, compressed, mean_filtered, resampled
from trigone.cells.network import FOREGROUND, LOG_SIZE, PROXIMITY
from trigone.cells.running import Runner, on_each_core
from trigone.core.arrays import Floats
from trigone.core.blocks import Block, Window, blocks

Read = Callable[[Window], NDArray[Any]]

_PATCH_PX, _PATCH_MARGIN_PX = 256, 32
_PATCHES = 16
_READ_PX = 2048
_NOISE_T = 4.0  # a patch holds more than noise if its neighbouring pixels agree beyond this t statistic
_NOISE_SKEWNESS, _CROWD_EVIDENCE = 0.25, 0.01
_PROBE_PX = 300**2  # the number of pixels that one probe shows to the network
_PROBES = 5  # the most probes from one initial guess
_SMALL_GUESS_PX, _LARGE_GUESS_PX = 13.0, 32.0
_DIAMETERS_PX = 5.0, 110.0
_SPECKS_PX = 11.0  # objects smaller than this may be the chromatin of large nuclei
_GUESS_UM = 7.5
_DIAMETERS_UM = 6.0, 22.0


@dataclass(frozen=True)
class Survey:
    """An image's intensity levels, and its median nuclear diameter (weighted by area).

    `evidence` grows with the proportion of the image in which the network confidently finds nuclei at these values.
    """

    levels: Levels
    diameter_px: float
    evidence: float = 0.0


def survey(
    read: Read, shape: tuple[int, int], mpp: float | None, run: Runner, advance: Callable[[float], None]
) -> Survey | None:
    """Survey an image, or return None if it is blank or only noise. `advance` is given the proportion read so far."""
    patches = [np.asarray(read(window), np.float32) for window in _informative_patches(read, shape, advance)]
    if not patches:
        return None
    smooth = [mean_filtered(_filled(patch)) for patch in patches]
    values = np.concatenate([each.ravel()[::3] for each in smooth])
    detail = np.concatenate([_detail(each).ravel()[::3] for each in smooth])
    if not detail.max() > 0:
        return None
    found = _estimate_size(patches, Levels.of(values, values[detail >= 0.3 * np.percentile(detail, 99.9)]), mpp, run)
    # Sparse nuclei skew the pixel values, and noise that a camera or a codec has blurred does not. Crowded nuclei
    # do not either, so they are recognised by the network's evidence.
    skewness = np.mean((detail / detail.std(dtype=np.float64)) ** 3)
    return found if found.evidence > _CROWD_EVIDENCE or skewness > _NOISE_SKEWNESS else None


def _estimate_size(patches: list[Floats], levels: Levels, mpp: float | None, run: Runner) -> Survey:
    """Estimate the nuclei's size and intensity with the network, rescale the patches, and repeat until it converges.

    The first guess is small, because with too large a guess a clump of nuclei can be mistaken for one nucleus.
    """
    if mpp:
        least, guess, most = np.clip(np.divide([_DIAMETERS_UM[0], _GUESS_UM, _DIAMETERS_UM[1]], mpp), *_DIAMETERS_PX)
        return _probe_until_stable(patches, Survey(levels, guess), (least, most), run)
    small = _probe_until_stable(patches, Survey(levels, _SMALL_GUESS_PX), _DIAMETERS_PX, run)
    if small.evidence and small.diameter_px > _SPECKS_PX:
        return small
    large = _probe_until_stable(patches, Survey(levels, _LARGE_GUESS_PX), (_SMALL_GUESS_PX, _DIAMETERS_PX[1]), run)
    return large if large.diameter_px > _SMALL_GUESS_PX and large.evidence > small.evidence else small


def _probe_until_stable(patches: list[Floats], found: Survey, limits_px: tuple[float, float], run: Runner) -> Survey:
    for _ in range(_PROBES):
        before, found = found, _probe(patches, found, run)
        found = replace(found, diameter_px=float(np.clip(found.diameter_px, *limits_px)))
        if abs(math.log(found.diameter_px / before.diameter_px)) < 0.15 or found.diameter_px in limits_px:
            break
    return found


def _informative_patches(read: Read, shape: tuple[int, int], advance: Callable[[float], None]) -> list[Window]:
    """A seeded sample of patches, weighted by their structure. All are read, since a biopsy may fill 1% of a slide."""
    weights: dict[tuple[int, int], float] = {}
    parts = list(blocks(shape, _READ_PX, 0))
    for done, part in enumerate(parts, 1):
        pixels = read(part.inner)
        for patch in blocks(pixels.shape, _PATCH_PX, 0):
            weights[_corner(part, patch)] = _structure(pixels[patch.inner])
        advance(done / len(parts))
    patches = [each for each in blocks(shape, _PATCH_PX, _PATCH_MARGIN_PX) if weights[_corner(each)]]
    waits = np.random.default_rng(0).exponential(size=len(patches)) / [weights[_corner(each)] for each in patches]
    return [patches[index].outer for index in np.argsort(waits)[:_PATCHES]]


def _corner(*nested: Block) -> tuple[int, int]:
    return sum(each.inner[0].start for each in nested), sum(each.inner[1].start for each in nested)


def _filled(pixels: NDArray[Any]) -> Floats:
    """Replace the pixels that were not acquired by the mean of the others, so that they add no contrast."""
    values = np.asarray(pixels, np.float32)
    known = np.isfinite(values)
    if known.all():
        return values
    mean = values[known].mean() if known.any() else np.float32(0)
    return np.where(known, values, mean)


def _detail(image: Floats) -> Floats:
    return image - cv2.blur(image, (41, 41))


def _structure(pixels: NDArray[Any]) -> float:
    """A score that is 0 for a flat patch or independent noise, and grows with the number and brightness of objects."""
    if pixels.min() == pixels.max():
        return 0.0
    detail = _detail(_filled(pixels))
    if not (size := cv2.norm(detail, cv2.NORM_L1)):
        return 0.0
    detail *= detail.size / size
    products = detail[1:] * detail[:-1], detail[:, 1:] * detail[:, :-1]
    spread = math.sqrt(sum(float(np.vdot(each, each)) for each in products))
    t = sum(float(each.sum()) for each in products) / spread if spread else 0.0
    return size * t if t > _NOISE_T else 0.0


def _probe(patches: list[Floats], guess: Survey, run: Runner) -> Survey:
    """The network's estimate from patches rescaled by `guess`. If it finds no nuclei, the guess is kept."""
    scale = WORKING_DIAMETER_PX / guess.diameter_px

    def look(patch: Floats) -> Floats:
        height, width = (8 * max(round(side * scale / 8), 1) for side in patch.shape)
        maps = run(compressed(resampled(guess.levels.normalise(patch), (height, width)))[None])
        smooth = resampled(mean_filtered(patch) if np.isfinite(patch).all() else patch, (height, width))
        return np.stack([smooth, *maps[[FOREGROUND, PROXIMITY, LOG_SIZE]]])[:, np.isfinite(smooth)]

    count = max(2, round(_PROBE_PX / (patches[0].size * scale**2)))
    values, foreground, proximity, log_size = np.concatenate(on_each_core(look, patches[:count]), axis=1)
    nuclear = foreground > 0
    if not nuclear.any():
        return replace(guess, evidence=0.0)
    diameter_px = guess.diameter_px * math.exp(np.median(log_size[nuclear]))
    return Survey(Levels.of(values, values[nuclear]), diameter_px, float(np.mean(nuclear * expit(proximity) ** 2)))
