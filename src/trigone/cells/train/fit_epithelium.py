"""Fitting an epithelium model to annotated fields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from sklearn.ensemble import RandomForestClassifier
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from trigone.cells.epithelium import STEP_UM, brightness, forest_features, network_input, smoothed
from trigone.cells.model import CellConfig
from trigone.cells.network import build_cell_network
from trigone.cells.running import Runner
from trigone.cells.train.augmentation import log_uniform
from trigone.core.arrays import Floats, Integers
from trigone.core.progress import Progress
from trigone.nn.training import Optimiser, train
from trigone.stats.trees import Trees

FIELD_MPP = 1.0
_BATCH, _CROP_PX = 8, 56
_FOREST_ROWS = 40_000


@dataclass(frozen=True, eq=False)
class Annotated:
    """Raw channels (channel, y, x) at `FIELD_MPP`, and their labels: 1 epithelium, 0 not, and -1 unknown."""

    channels: Floats
    labels: Integers


def bright_values(fields: Sequence[Annotated]) -> tuple[float, ...]:
    """The 99th percentile of each channel's positive values. Over all values, that of a sparse marker can be 0."""
    values = np.concatenate([each.channels[:, ::3, ::3].reshape(len(each.channels), -1) for each in fields], axis=1)
    return tuple(float(np.percentile(each[each > 0], 99)) if (each > 0).any() else 1.0 for each in values)


def fit_epithelium(
    fields: Sequence[Annotated], config: CellConfig, *, steps: int, seed: int, device: torch.device, progress: Progress
) -> tuple[nn.Module, Trees]:
    """The network, and the forest that refines its map."""
    torch.manual_seed(seed)
    network = build_cell_network(config)
    planes = [smoothed(brightness(each.channels, config), FIELD_MPP) for each in fields]
    places = [_sample_pixels(fields, label) for label in (0, 1)]

    def batch(step: int) -> list[Tensor]:
        random = np.random.default_rng([seed, step])
        centres = [np.asarray(random.choice(places[index % 2])) for index in range(_BATCH)]
        crops = [_crop(planes[which], fields[which].labels, (x, y), random) for which, y, x in centres]
        return [torch.from_numpy(np.stack(each)) for each in zip(*crops, strict=True)]

    def loss(images: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(network(images)[:, 0].float(), labels.clamp(min=0), weight=(labels >= 0).float())

    optimiser = Optimiser("adamw", 5e-3, weight_decay=0.02, annealed=True)
    train(network, batch=batch, loss=loss, steps=steps, optimiser=optimiser, device=device, progress=progress)
    return network, _fit_forest(fields, config, Runner(network, device), seed)


def _sample_pixels(fields: Sequence[Annotated], label: int) -> Integers:
    """A sample of the (field, y, x) that have `label`."""
    found = [np.argwhere(each.labels == label)[::37] for each in fields]
    return np.concatenate([np.insert(each, 0, index, axis=1) for index, each in enumerate(found)])


def _crop(planes: Floats, labels: Integers, centre: tuple[int, int], random: Generator) -> tuple[Floats, Floats]:
    """A rotated and mirrored crop with random staining, at any spacing that rounding `STEP_UM` to pixels can give."""
    angle = random.uniform(0, 2 * math.pi)
    step = STEP_UM / FIELD_MPP * log_uniform(random, 0.68, 1.45)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = step * turn * [random.choice([-1, 1]), 1]
    matrix = np.column_stack([linear, centre - linear @ random.uniform(0.2, 0.8, 2) * _CROP_PX])
    size, inverse = (_CROP_PX, _CROP_PX), cv2.WARP_INVERSE_MAP
    image = np.stack([cv2.warpAffine(plane, matrix, size, flags=cv2.INTER_LINEAR | inverse) for plane in planes])
    known = cv2.warpAffine((labels + 1).astype(np.uint8), matrix, size, flags=cv2.INTER_NEAREST | inverse)
    per_channel = len(planes), 1, 1
    image = image * np.exp(random.normal(0, 0.3, per_channel)) + random.exponential(0.015, per_channel)
    return network_input(image).astype(np.float32), known.astype(np.float32) - 1


def _fit_forest(fields: Sequence[Annotated], config: CellConfig, run: Runner, seed: int) -> Trees:
    """Fit the random forest. Staining is varied here too, so that the forest does not rely on exact intensities."""
    random = np.random.default_rng(seed)
    proportion = _FOREST_ROWS / sum(int((each.labels >= 0).sum()) for each in fields)
    rows, labels = [], []
    for each in fields:
        for gains in np.exp(random.normal(0, 0.3, (2, len(each.channels), 1, 1))).astype(np.float32):
            chosen = (each.labels >= 0) & (random.random(each.labels.shape) < proportion / 2)
            rows.append(forest_features(gains * brightness(each.channels, config), FIELD_MPP, run)[:, chosen].T)
            labels.append(each.labels[chosen])
    forest = RandomForestClassifier(24, max_depth=10, min_samples_leaf=10, random_state=seed)
    return Trees.of(forest.fit(np.concatenate(rows), np.concatenate(labels)))
