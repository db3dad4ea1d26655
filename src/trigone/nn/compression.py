"""Compressing a classifier so that it needs less arithmetic but gives similar answers on given images.

Each convolution kernel is treated as a matrix from a column of inputs to a row of outputs. Its best low-rank
approximation is two thin convolutions (Jaderberg and others, 2014). The approximation error is weighted by the inputs
that actually occur, and by how strongly each output changes the class probabilities. The remaining arithmetic is
therefore spent where these images and classes need it.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trigone.nn.factors import Factored

TEMPERATURE = 2.0  # softens probabilities, so that the classes that come second count too
_RANK_STEP = 8  # channels that fill a processor's vector
_DAMPING = 1e-3


@contextmanager
def watching(modules: Iterable[nn.Module], hook: Callable[[Any, Any, Tensor], None]) -> Iterator[None]:
    """Call `hook(module, inputs, output)` whenever one of `modules` has run."""
    handles = [module.register_forward_hook(hook) for module in modules]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


def work_of(network: nn.Module, input_px: int) -> int:
    """The number of multiply-adds in the convolutions, for one image."""
    counts: list[int] = []
    convolutions = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    with torch.no_grad(), watching(convolutions, lambda each, _, y: counts.append(each.weight[0].numel() * y.numel())):
        network.eval()(next(network.parameters()).new_zeros(1, 3, input_px, input_px))
    return sum(counts)


def compressed(network: nn.Module, batches: Iterable[Tensor], saving: float) -> nn.Module:
    """A copy of the classifier `network` with `saving` fewer multiply-adds per image, or as close to that as possible.

    `batches` are typical inputs, on the network's device. A few hundred images are enough.
    """
    layers = {module: _Layer(name, module) for name, module in network.named_modules() if _can_be_factored(module)}
    with watching(layers, lambda module, inputs, output: layers[module].observe(inputs[0], output)):
        for batch in batches:
            images = batch.float().requires_grad_()
            logits = network.eval()(images)
            torch.autograd.grad(logits, images, _fisher_direction(logits.detach()))
    for layer in layers.values():
        layer.decompose()
    smaller = copy.deepcopy(network)
    for layer, rank in _ranks(list(layers.values()), saving).items():
        smaller.set_submodule(layer.name, layer.factored(rank))
    return smaller


def _can_be_factored(module: nn.Module) -> bool:
    return type(module) is nn.Conv2d and module.groups == 1 and module.dilation == (1, 1)


def _fisher_direction(logits: Tensor) -> Tensor:
    """A random change of the logits, whose covariance is the Fisher information of the softened probabilities."""
    probabilities = (logits / TEMPERATURE).softmax(1)
    noise = torch.randn_like(probabilities) * probabilities.sqrt()
    return noise - probabilities * noise.sum(1, keepdim=True)


class _Layer:
    """A convolution, with the second moments of its inputs' columns and of its gradients' rows."""

    def __init__(self, name: str, convolution: Any) -> None:
        self.name, self.convolution = name, convolution
        outputs, inputs, high, wide = convolution.weight.shape
        self._matrix = convolution.weight.detach().permute(0, 3, 1, 2).reshape(outputs * wide, inputs * high)
        self._gradients, self._inputs = (self._matrix.new_zeros(side, side) for side in self._matrix.shape)

    def observe(self, x: Tensor, y: Tensor) -> None:
        high, wide = self.convolution.kernel_size
        step_y, _ = self.convolution.stride
        pad_y, pad_x = self.convolution.padding
        rows, columns = y.shape[2:]
        self.work = self._matrix.numel() * rows * columns
        self.work_per_rank = rows * (self._matrix.shape[1] * x.shape[3] + self._matrix.shape[0] * columns)

        def note_gradient(gradient: Tensor) -> None:  # an input meets the kernel's taps from right to left
            self._gradients += rows * columns * _moments(gradient.flip(3), (1, wide), (1, 1), (0, pad_x))

        self._inputs += _moments(x.detach(), (high, 1), (step_y, 1), (pad_y, 0))
        y.register_hook(note_gradient)

    def decompose(self) -> None:
        """Find the factors, most important first, and the error at each rank. It uses the CPU; Apple's GPUs cannot."""
        matrix, gradients, inputs = (each.cpu() for each in (self._matrix, self._gradients, self._inputs))
        damping = _DAMPING * gradients.diag().mean().clamp(min=1e-20) * torch.eye(len(gradients))
        root = torch.linalg.cholesky((gradients + damping).double()).float()
        weighted = root.T @ matrix
        eigenvalues, directions = torch.linalg.eigh(weighted @ inputs @ weighted.T)  # ascending
        self._down = directions.flip(1).T @ weighted
        self._across = torch.linalg.solve_triangular(root.T, directions.flip(1), upper=True)
        self.errors = eigenvalues.clamp(min=0).cumsum(0).flip(0).double().numpy()

    def rank_at(self, price: float) -> int:
        """The rank that minimises the error plus `price` times the work, or 0 to leave the layer unfactored."""
        ranks = np.arange(_RANK_STEP, len(self.errors), _RANK_STEP)
        costs = np.append(price * self.work, self.errors[ranks] + price * ranks * self.work_per_rank)
        return int(np.append(0, ranks)[costs.argmin()])

    def factored(self, rank: int) -> Factored:
        down, across = self._down[:rank], self._across[:, :rank]
        balance = (across.norm(dim=0) / down.norm(dim=1).clamp(min=1e-20)).sqrt()  # one learning rate suits both
        factors = Factored(self.convolution, rank)
        outputs, inputs, high, wide = self.convolution.weight.shape
        weights = {
            "down.weight": (down * balance[:, None]).reshape(rank, inputs, high, 1),
            "across.weight": (across / balance).reshape(outputs, 1, wide, rank).permute(0, 3, 1, 2),
        }
        factors.load_state_dict(
            weights | ({} if self.convolution.bias is None else {"across.bias": self.convolution.bias})
        )
        return factors.to(self.convolution.weight.device)


def _moments(maps: Tensor, size: tuple[int, int], step: tuple[int, int], pad: tuple[int, int]) -> Tensor:
    """The mean outer product of the windows of `maps`, from about 200 windows of each picture."""
    padded = nn.functional.pad(maps, (pad[1], pad[1], pad[0], pad[0]))
    windows = padded.unfold(2, size[0], step[0]).unfold(3, size[1], step[1]).permute(0, 2, 3, 1, 4, 5)
    samples = windows.flatten(3).flatten(0, 2)
    samples = samples[torch.randperm(len(samples), device=maps.device)[: 200 * len(maps)]]
    return samples.T @ samples / len(samples)


def _ranks(layers: list[_Layer], saving: float) -> dict[_Layer, int]:
    """The ranks that reach `saving` with the least total error, found by bisection on the price of work."""

    def at(log_price: float) -> dict[_Layer, int]:
        ranks = {layer: layer.rank_at(np.exp(log_price)) for layer in layers}
        return {layer: rank for layer, rank in ranks.items() if rank}

    low, high = -80.0, 40.0
    for _ in range(40):
        middle = (low + high) / 2
        enough = sum(layer.work - rank * layer.work_per_rank for layer, rank in at(middle).items()) >= saving
        low, high = (low, middle) if enough else (middle, high)
    return at(high)
