"""Augmented training crops of nuclei: rotated, scaled, and degraded to mimic other stains and instruments."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from trigone.cells.levels import WORKING_DIAMETER_PX, blurred, resampled
from trigone.cells.train.examples import Outlined
from trigone.core.arrays import Floats, Integers

CROP_PX = 80
_SHAPE = CROP_PX, CROP_PX


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def smooth_noise(random: Generator, shape: tuple[int, ...], grain_px: float) -> Floats:
    """A random field with a spread of about 1 that varies over `grain_px`."""
    coarse = random.standard_normal([int(side / grain_px) + 3 for side in shape], np.float32)
    fine = cv2.resize(coarse, None, fx=grain_px, fy=grain_px, interpolation=cv2.INTER_CUBIC)
    return np.asarray(fine[: shape[0], : shape[1]], np.float32)


def crop(example: Outlined, diameter_px: float, random: Generator) -> tuple[Floats, Integers]:
    """The intensities and labels around a random nucleus, rotated, slightly stretched, and scaled to `diameter_px`."""
    angle, stretch = random.uniform(0, 2 * math.pi), math.exp(random.normal(0, 0.14))
    if random.random() < 0.3:  # parallel to the image's edges, which then cut nuclei as they do in real use
        angle = random.integers(4) * math.pi / 2
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    step = example.diameter_px / diameter_px
    linear = step * turn @ np.diag([stretch * random.choice([-1, 1]), 1 / stretch])
    centre = np.asarray(random.choice(example.nuclear_pixels))[::-1] + random.uniform(-0.3, 0.3, 2) * CROP_PX * step

    def warped(image: Floats | Integers, finer: int, method: int) -> np.ndarray:
        side = CROP_PX * finer
        matrix = np.column_stack([linear / finer, centre - linear @ np.full(2, (side - 1) / 2 / finer)])
        return cv2.warpAffine(image, matrix, (side, side), flags=method | cv2.WARP_INVERSE_MAP)

    light = resampled(warped(example.light, min(max(round(step), 1), 6), cv2.INTER_LINEAR), _SHAPE)
    return light, warped(example.labels, 1, cv2.INTER_NEAREST).astype(np.int32)


def empty_crop(random: Generator) -> tuple[Floats, Integers]:
    """A crop without nuclei: bare stroma, or glass whose noise and shading are made as bright as nuclei."""
    labels = np.zeros(_SHAPE, np.int32)
    if random.random() < 0.4:
        return _autofluorescence(random), labels
    noise = blurred(random.standard_normal(_SHAPE, np.float32), log_uniform(random, 0.3, 3.5))
    shading = smooth_noise(random, _SHAPE, random.uniform(50, 150)) * random.uniform(0, 0.3)
    return random.uniform(0.3, 1) + shading + noise * (log_uniform(random, 0.05, 0.55) / noise.std()), labels


def _autofluorescence(random: Generator) -> Floats:
    """Simulate the autofluorescence of stroma: mottled at several scales, often with fibres and clefts."""
    grains = np.array([2.5, 6, 14, 35]) * log_uniform(random, 0.7, 1.5)
    fields = np.stack([smooth_noise(random, _SHAPE, grain) for grain in grains])
    if random.random() < 0.5:
        drawn = cv2.getRotationMatrix2D((CROP_PX / 2,) * 2, random.uniform(0, 180), 1) * [[0.4], [1]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        fields = np.stack([cv2.warpAffine(each, drawn, _SHAPE, None, flags, cv2.BORDER_REFLECT) for each in fields])
    glow = np.maximum(1 + np.tensordot(random.uniform(0, [0.15, 0.25, 0.35, 0.5]), fields, 1), 0)
    if random.random() < 0.5:
        glow *= np.clip((fields[3] + 0.4 * fields[2] + random.uniform(0, 1.2)) * random.uniform(1, 5), 0, 1)
    return (glow * random.uniform(0.03, 0.3)).astype(np.float32)


def as_counts(light: Floats, counts: float, random: Generator) -> Floats:
    """Simulate an ion detector, with a mean of `counts` for a pixel of intensity 1, and occasional hot pixels."""
    seen = random.poisson(np.maximum(light, 0) * counts + random.uniform(0, 0.02) * counts) / counts
    seen *= np.exp(random.normal(0, random.uniform(0, 0.2), light.shape))
    hot = random.random(light.shape) < random.choice([0, 0.001])
    return (seen + hot * random.uniform(2, 10)).astype(np.float32)


def degraded(light: Floats, labels: Integers, diameter_px: float, random: Generator) -> tuple[Floats, Integers]:
    """The crop as it might look with another stain, exposure and instrument."""
    light = _vary_instrument(_vary_staining(light, labels, random), diameter_px, random)
    if random.random() < 0.08:  # the scan stopped here
        part = np.s_[random.integers(CROP_PX // 2, CROP_PX) :]
        where = (part, np.s_[:]) if random.random() < 0.5 else (np.s_[:], part)
        light[where], labels[where] = 0, 0
    gain = log_uniform(random, 0.25, 4) if random.random() < 0.15 else math.exp(random.normal(0, 0.2))
    return light * np.float32(gain), labels


def _vary_staining(light: Floats, labels: Integers, random: Generator) -> Floats:
    light = np.maximum(light, 0) ** np.float32(math.exp(random.normal(0, 0.18)))
    if random.random() < 0.3:
        light *= np.exp(smooth_noise(random, _SHAPE, random.uniform(25, 70)) * random.uniform(0, 0.4))
    if random.random() < 0.25:  # clumped chromatin
        texture = smooth_noise(random, _SHAPE, random.uniform(1.5, 4)) * random.uniform(0, 0.3)
        light *= np.exp(texture * (labels > 0))
    if random.random() < 0.4:
        light = light + _autofluorescence(random) * np.clip(1 - light, 0, 1)
    if random.random() < 0.1:
        light = np.minimum(light, random.uniform(0.9, 1.8))
    return light.astype(np.float32)


def _vary_instrument(light: Floats, diameter_px: float, random: Generator) -> Floats:
    if random.random() < 0.2:
        light = blurred(light, random.uniform(0.4, 1.2) * diameter_px / WORKING_DIAMETER_PX)
    if (kind := random.random()) > 0.42:
        light = light + random.standard_normal(_SHAPE, np.float32) * np.float32(log_uniform(random, 0.002, 0.08))
        step = np.float32(random.uniform(0.02, 0.1))  # a dim 8-bit image has few levels
        return np.rint(light / step) * step if kind > 0.9 else light
    recorded_px = random.uniform(5.5, 10) if random.random() < 0.65 else random.uniform(10, 20)
    side = min(round(CROP_PX * recorded_px / diameter_px), 3 * CROP_PX)
    light = resampled(light, (side, side))
    if kind < 0.24:
        light = as_counts(light, log_uniform(random, 80, 2500) / recorded_px**2, random)
    else:
        light = light + random.standard_normal(light.shape, np.float32) * np.float32(log_uniform(random, 0.005, 0.25))
    return resampled(light, _SHAPE)
