"""Fitting the nuclei network to outlined images."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from trigone.cells.levels import OFFSET_UNIT_PX, WORKING_DIAMETER_PX, compressed
from trigone.cells.network import DOWN, FOREGROUND, LOG_SIZE, PROXIMITY, RIGHT
from trigone.cells.train.augmentation import crop, degraded, empty_crop, log_uniform
from trigone.cells.train.examples import Outlined
from trigone.core.arrays import Floats, Integers
from trigone.core.progress import Progress
from trigone.nn.training import Optimiser, train

FINE_TUNING_RATE = 1e-3
_BATCH = 8
_EMPTY_PROPORTION = 0.06
_ANY_SIZE_PROPORTION = 0.12  # of crops far from the working size, from which the network learns to estimate size


def fit_nuclei(
    network: nn.Module,
    examples: Sequence[Outlined],
    weights: Sequence[float],
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    device: torch.device,
    progress: Progress,
) -> None:
    """Fit `network` in place to crops of `examples`, which are drawn in proportion to `weights`."""
    probabilities = np.divide(weights, sum(weights))

    def batch(step: int) -> list[Tensor]:
        random = np.random.default_rng([seed, step])
        crops = [
            _training_crop(examples[index], random) for index in random.choice(len(examples), _BATCH, p=probabilities)
        ]
        return [torch.from_numpy(np.stack(each)) for each in zip(*crops, strict=True)]

    train(
        network,
        batch=batch,
        loss=lambda images, targets, pixel_weights: _loss(network(images).float(), targets, pixel_weights),
        steps=steps,
        optimiser=Optimiser("adamw", learning_rate, weight_decay=0.02, annealed=True),
        device=device,
        progress=progress,
    )


def target_maps(labels: Integers) -> Floats:
    """The training targets for the network's five maps, with probabilities in place of logits."""
    ids = np.maximum(labels, 0)
    inside = ids > 0
    area = np.maximum(np.bincount(ids.ravel()), 1)
    down, right = ((np.bincount(ids.ravel(), at.ravel()) / area)[ids] - at for at in np.indices(ids.shape))
    radius = np.sqrt(area / math.pi)[ids]
    proximity = np.exp(-(down**2 + right**2) / (2 * (0.5 + 0.3 * radius) ** 2))
    size = np.log(2 * radius / WORKING_DIAMETER_PX)
    return (np.stack([inside, down / OFFSET_UNIT_PX, right / OFFSET_UNIT_PX, proximity, size]) * inside).astype("f4")


def _training_crop(example: Outlined, random: Generator) -> tuple[Floats, Floats, Floats]:
    """The network's input, its target maps, and each pixel's weight in the outline loss and in the size loss."""
    any_size = random.random() < _ANY_SIZE_PROPORTION
    diameter_px = log_uniform(random, 3, 45) if any_size else WORKING_DIAMETER_PX * math.exp(random.normal(0, 0.17))
    light, labels = empty_crop(random) if random.random() < _EMPTY_PROPORTION else crop(example, diameter_px, random)
    light, labels = degraded(light, labels, diameter_px, random)
    pixel_weights = np.stack([(labels >= 0) * (0.3 if any_size else 1), (labels > 0) * (2 if any_size else 0.5)])
    return compressed(light)[None], target_maps(labels), pixel_weights.astype(np.float32)


def _loss(maps: Tensor, targets: Tensor, pixel_weights: Tensor) -> Tensor:
    def entropy(index: int) -> Tensor:
        return cross_entropy(maps[:, index], targets[:, index], reduction="none")

    error = (maps - targets).abs()
    inside, smallness = targets[:, FOREGROUND], torch.exp(-targets[:, LOG_SIZE]).clamp(max=2)
    outlines = entropy(FOREGROUND) * (1 + 0.5 * inside * (smallness - 1)) + 2 * entropy(PROXIMITY)
    outlines = outlines + (error[:, DOWN] + error[:, RIGHT]) * inside * smallness
    return (outlines * pixel_weights[:, 0] + 0.4 * error[:, LOG_SIZE] * pixel_weights[:, 1]).mean()
