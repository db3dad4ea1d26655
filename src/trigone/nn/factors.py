"""Convolutions stored as two thin factors. This is how a distilled model differs from its architecture."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn


class Factored(nn.Module):
    """A replacement for `convolution`: a vertical convolution into `rank` channels, then a horizontal one."""

    def __init__(self, convolution: Any, rank: int) -> None:
        super().__init__()
        high, wide = convolution.kernel_size
        step_y, step_x = convolution.stride
        pad_y, pad_x = convolution.padding
        self.down = nn.Conv2d(convolution.in_channels, rank, (high, 1), (step_y, 1), (pad_y, 0), bias=False)
        biased = convolution.bias is not None
        self.across = nn.Conv2d(rank, convolution.out_channels, (1, wide), (1, step_x), (0, pad_x), bias=biased)

    def forward(self, x: Tensor) -> Tensor:
        return self.across(self.down(x))


def make_room_for_factors(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Replace each convolution that `weights` hold as factors."""
    for name, module in list(network.named_modules()):
        down = weights.get(f"{name}.down.weight")
        if type(module) is nn.Conv2d and down is not None:
            network.set_submodule(name, Factored(module, len(down)))
