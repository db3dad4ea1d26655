"""The one training loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from trigone.core.errors import ModelError
from trigone.core.progress import Progress
from trigone.core.threads import map_ahead
from trigone.nn.devices import to_device


@dataclass(frozen=True)
class Optimiser:
    """SGD has momentum 0.9. `annealed` warms the rate up over a tenth of the steps, then lowers it on a cosine."""

    kind: Literal["sgd", "adamw"]
    learning_rate: float
    weight_decay: float
    annealed: bool = False

    def build(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        if self.kind == "sgd":
            return torch.optim.SGD(parameters, self.learning_rate, momentum=0.9, weight_decay=self.weight_decay)
        return torch.optim.AdamW(parameters, self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def rate_factor(self, step: int, steps: int) -> float:
        return min(10 * (step + 1) / steps, (1 + math.cos(math.pi * step / steps)) / 2) if self.annealed else 1.0


def train(
    network: nn.Module,
    *,
    batch: Callable[[int], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    steps: int,
    optimiser: Optimiser,
    device: torch.device,
    part_size: int,
    progress: Progress,
) -> None:
    """Fit `network` in place.

    `batch(step)` gives a step's tensors, and is called ahead in threads, so it must draw from a seed of its own.
    `loss(*tensors)` gives their mean loss. Batches go through the network `part_size` rows at a time, to bound memory.
    """
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    updates = optimiser.build([parameter for parameter in network.parameters() if parameter.requires_grad])
    rates = torch.optim.lr_scheduler.LambdaLR(updates, lambda step: optimiser.rate_factor(step, steps))
    reduced = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    progress("Training", 0, steps)
    for step, tensors in enumerate(map_ahead(batch, range(steps), threads=4, ahead=4), 1):
        updates.zero_grad()
        for part in zip(*(to_device(tensor, device).split(part_size) for tensor in tensors), strict=True):
            with torch.autocast("cuda", torch.bfloat16) if reduced else torch.enable_grad():
                value = loss(*part) * len(part[0]) / len(tensors[0])
            value.backward()
        updates.step()
        rates.step()
        progress("Training", step, steps)
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise ModelError("Training diverged: the weights are no longer numbers. Try another preset or seed.")
    network.eval()
