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
from trigone.cells.train.augmentation import crop, degraded, log_uniform, nothing
from trigone.cells.train.examples import Outlined
from trigone.core.arrays import Floats, Integers
from trigone.core.progress import Progress
from trigone.nn.training import Optimiser, train

FINE_TUNING_RATE = 1e-3
_BATCH = 8
_EMPTY_SHARE = 0.06
_ANY_SIZE_SHARE = 0.12  # of crops far from the working size, from which the network learns to say how far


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
    chances = np.divide(weights, sum(weights))

    def batch(step: int) -> list[Tensor]:
        random = np.random.default_rng([seed, step])
        crops = [_training_crop(examples[index], random) for index in random.choice(len(examples), _BATCH, p=chances)]
        return [torch.from_numpy(np.stack(each)) for each in zip(*crops, strict=True)]

    train(
        network,
        batch=batch,
        loss=lambda images, wanted, counts: _loss(network(images).float(), wanted, counts),
        steps=steps,
        optimiser=Optimiser("adamw", learning_rate, weight_decay=0.02, annealed=True),
        device=device,
        progress=progress,
    )


def wanted_maps(labels: Integers) -> Floats:
    """The network's five maps as they should be, with probabilities in place of logits."""
    ids = np.maximum(labels, 0)
    inside = ids > 0
    area = np.maximum(np.bincount(ids.ravel()), 1)
    down, right = ((np.bincount(ids.ravel(), at.ravel()) / area)[ids] - at for at in np.indices(ids.shape))
    radius = np.sqrt(area / math.pi)[ids]
    proximity = np.exp(-(down**2 + right**2) / (2 * (0.5 + 0.3 * radius) ** 2))
    size = np.log(2 * radius / WORKING_DIAMETER_PX)
    return (np.stack([inside, down / OFFSET_UNIT_PX, right / OFFSET_UNIT_PX, proximity, size]) * inside).astype("f4")


def _training_crop(example: Outlined, random: Generator) -> tuple[Floats, Floats, Floats]:
    """The network's input, the maps wanted of it, and how much each pixel counts for outlines and for size."""
    any_size = random.random() < _ANY_SIZE_SHARE
    diameter_px = log_uniform(random, 3, 45) if any_size else WORKING_DIAMETER_PX * math.exp(random.normal(0, 0.17))
    light, labels = nothing(random) if random.random() < _EMPTY_SHARE else crop(example, diameter_px, random)
    light, labels = degraded(light, labels, diameter_px, random)
    counts = np.stack([(labels >= 0) * (0.3 if any_size else 1), (labels > 0) * (2 if any_size else 0.5)])
    return compressed(light)[None], wanted_maps(labels), counts.astype(np.float32)


def _loss(maps: Tensor, wanted: Tensor, counts: Tensor) -> Tensor:
    def wrongness(index: int) -> Tensor:
        return cross_entropy(maps[:, index], wanted[:, index], reduction="none")

    error = (maps - wanted).abs()
    inside, smallness = wanted[:, FOREGROUND], torch.exp(-wanted[:, LOG_SIZE]).clamp(max=2)
    outlines = wrongness(FOREGROUND) * (1 + 0.5 * inside * (smallness - 1)) + 2 * wrongness(PROXIMITY)
    outlines = outlines + (error[:, DOWN] + error[:, RIGHT]) * inside * smallness
    return (outlines * counts[:, 0] + 0.4 * error[:, LOG_SIZE] * counts[:, 1]).mean()
