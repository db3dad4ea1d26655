"""Simulated nuclear stains of tissue sections with known outlines. Public training data has few such images."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from trigone.cells.levels import blurred
from trigone.cells.train.augmentation import log_uniform, smooth_noise
from trigone.core.arrays import Floats, Integers


@dataclass
class _Section:
    """For each pixel, the two nuclei that it lies deepest in, and how deep in px. Outside them depth is negative."""

    ids: Integers
    depths: Floats
    radii: list[float]

    def add(self, window: tuple[slice, slice], depth: Floats, radius: float) -> None:
        ids, depths = self.ids[:, *window], self.depths[:, *window]
        first, second = depth > depths[0], depth > depths[1]
        for values, new in ((ids, len(self.radii)), (depths, depth)):
            values[1] = np.where(first, values[0], np.where(second, new, values[1]))
            values[0] = np.where(first, new, values[0])
        self.radii.append(radius)


def simulate_nuclei(side_px: int = 256, diameter_px: float = 16, seed: int = 0) -> tuple[Floats, Integers]:
    """A square of tissue, with nuclei near 1, and its labels. Crowding, chromatin and focus vary with the seed."""
    random = np.random.default_rng(seed)
    section = _packed(side_px, diameter_px, random)
    scale = diameter_px / 16
    # Neighbours press each other flat, and leave a gap or none.
    depth = np.minimum(
        section.depths[0], (section.depths[0] - section.depths[1]) / 2 - random.uniform(-0.3, 0.7) * scale
    )
    light = _stained(section, depth, scale, random)
    light += _background(light.shape, scale, random) * (1 - 0.6 * np.clip(depth, 0, 1))
    light = blurred(light.astype(np.float32), log_uniform(random, 0.45, 1.4) * scale)
    glow = random.uniform(0, 0.35)
    light = (1 - glow) * light + glow * blurred(light, random.uniform(2.5, 7) * scale)
    labels = np.where((section.depths[0] > 0) & (depth > -0.3 * scale), section.ids[0], 0)
    return light, np.unique(np.append(labels, 0), return_inverse=True)[1][:-1].reshape(labels.shape).astype(np.int32)


def _packed(side_px: int, diameter_px: float, random: Generator) -> _Section:
    """Nests of round nuclei among stroma with smaller and spindle-shaped ones, thrown down until no more fit."""
    shape = side_px, side_px
    section = _Section(np.zeros((2, *shape), np.int32), np.full((2, *shape), -3, np.float32), [1.0])
    nests = smooth_noise(random, shape, 5 * diameter_px) > random.uniform(-1.8, 0.8)
    grain = smooth_noise(random, shape, 8 * diameter_px) + random.uniform(0, math.pi)
    overlap, spread = random.uniform(0.05, 0.4), random.uniform(0.08, 0.25)
    stroma_density, stroma_size = log_uniform(random, 0.02, 0.6), random.uniform(0.55, 0.95)
    nest_length = random.choice([0.25, 0.4, 0.9], p=[0.4, 0.45, 0.15])
    for y, x in random.integers(side_px, size=(int(log_uniform(random, 2, 14) * (side_px / diameter_px) ** 2), 2)):
        in_nest = nests[y, x]
        if section.depths[0, y, x] > -0.1 * diameter_px or not (in_nest or random.random() < stroma_density):
            continue
        radius = diameter_px / 2 * math.exp(random.normal(0, spread)) * (1 if in_nest else stroma_size)
        length = math.exp(min(abs(random.normal(0, nest_length if in_nest else 0.9)) + 0.05, 1.7))
        window, depth = _nucleus((y, x), radius, length, grain[y, x] + random.normal(0, 0.6 / length), side_px, random)
        if (section.depths[0][window][depth > 0] > 0).mean() <= overlap:
            section.add(window, depth, radius / math.sqrt(length))
    return section


def _nucleus(
    centre: tuple[int, int], radius: float, length: float, angle: float, side_px: int, random: Generator
) -> tuple[tuple[slice, slice], Floats]:
    """A bent and dented ellipse, `length` times as long as wide: its window, and each pixel's depth within it."""
    long, short = radius * math.sqrt(length), radius / math.sqrt(length)
    rows, columns = (slice(max(at - int(1.2 * long) - 3, 0), min(at + int(1.2 * long) + 4, side_px)) for at in centre)
    y, x = np.ogrid[rows, columns]
    place = ((x - centre[1]) + 1j * (y - centre[0])) * np.exp(-1j * angle)
    along = place.real / long
    unit = along + 1j * (place.imag / short - random.normal(0, 0.12 * min(length, 3)) * along**2)
    turn, reach = np.angle(unit), np.abs(unit)
    edge = 1 + sum(random.normal(0, 0.13 / lobes) * np.cos(lobes * turn + random.uniform(0, 7)) for lobes in (3, 4, 5))
    slope = np.hypot(np.cos(turn) / long, np.sin(turn) / short)
    return (rows, columns), np.minimum((edge - reach) / slope, 1.2 * short * (edge - reach) + (reach > edge) * 9)


def _stained(section: _Section, depth: Floats, scale: float, random: Generator) -> Floats:
    """Solid, domed or hollow nuclei of differing brightness, with chromatin and nucleoli."""
    count, ids = len(section.radii), section.ids[0]

    def each(most: float) -> Floats:
        return (most * random.uniform(0.3, 1, count))[ids]

    radii = np.array(section.radii)
    brightness = np.exp(random.normal(0, random.uniform(0.08, 0.45), count)) * (radii / radii.mean()) ** -0.4
    inward = np.clip(depth / radii[ids], 0, 1)
    if random.random() < 0.45:
        profile = 1.25 - each(random.uniform(0.2, 1)) * (
            1 - np.exp(-((depth / (random.uniform(1.5, 3.5) * scale)) ** 2))
        )
    else:
        profile = 1.15 - each(random.uniform(0, 0.9)) * (1 - inward) ** 2
    chromatin = smooth_noise(random, ids.shape, random.uniform(1.5, 4) * scale) * each(random.uniform(0.03, 0.4))
    nucleoli = np.clip(smooth_noise(random, ids.shape, 3.5 * scale) - 1, 0, 0.6) * np.minimum(2 * inward, 1)
    light = (
        brightness[ids] * profile * np.exp(chromatin + nucleoli * random.uniform(-2, 1)) * np.clip(depth + 0.5, 0, 1)
    )
    beneath = brightness[section.ids[1]] * np.clip(section.depths[1] + 0.5, 0, 1)
    return light + beneath * random.choice([0, random.uniform(0, 0.6)])


def _background(shape: tuple[int, ...], scale: float, random: Generator) -> Floats:
    """Cytoplasm, fibres, specks, and the blur of nuclei outside the plane of focus."""
    cytoplasm = np.exp(0.5 * smooth_noise(random, shape, log_uniform(random, 6, 40) * scale))
    fibres = np.exp(-((smooth_noise(random, shape, random.uniform(20, 50) * scale) / 0.12) ** 2))
    ghosts = np.clip(smooth_noise(random, shape, 12 * scale) - 0.9, 0, 1)
    specks = smooth_noise(random, shape, 2.5 * scale) > 3
    strengths = random.uniform(0, [0.22, 0.18, 0.25, 0.8]) * (random.random(4) < [0.8, 0.3, 0.5, 0.3])
    return np.tensordot(strengths, np.stack([cytoplasm, fibres, ghosts, specks]), 1)
