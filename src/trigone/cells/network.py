"""The small networks that find nuclei and epithelium, and their files."""

from collections.abc import Mapping
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from trigone.cells.model import CellConfig, CellModel
from trigone.core.errors import ModelError, cause
from trigone.io.atomic import write_text
from trigone.nn.folder import CONFIG, WEIGHTS

FOREST_PREFIX = "forest."  # marks the random forest's arrays in an epithelium model's weights file
_MAPS = 5
FOREGROUND, DOWN, RIGHT, PROXIMITY, LOG_SIZE = range(_MAPS)  # the maps of a nuclei network


def _convolution(before: int, after: int, side: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = (side - 1) // 2 * dilation
    return nn.Sequential(nn.Conv2d(before, after, side, stride, padding, dilation, bias=False), nn.BatchNorm2d(after))


def _halving(before: int, after: int, side: int = 4) -> nn.Sequential:
    return nn.Sequential(_convolution(before, after, side, 2), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.convolution, self.activation = _convolution(width, width, dilation=dilation), nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.convolution(x) + x)


def _residuals(width: int, count: int) -> list[nn.Module]:
    return [_Residual(width) for _ in range(count)]


class _UNet(nn.Module):
    """A U-Net whose output maps have the size of its input. The input's sides must be multiples of 8.

    No layer works at full resolution, where a convolution costs most: the last one writes 2 × 2 pixels at a time.
    """

    def __init__(self, config: CellConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.widths
        self.fine = nn.Sequential(_halving(1, fine), _Residual(fine))
        self.middle = nn.Sequential(_halving(fine, middle, 3), *_residuals(middle, 2))
        self.coarse = nn.Sequential(_halving(middle, coarse, 3), *_residuals(coarse, 2), *_doubling(coarse, middle))
        self.middle_up = nn.Sequential(*_residuals(middle, 2), *_doubling(middle, fine))
        self.fine_up = nn.Sequential(*_residuals(fine, 2), nn.Conv2d(fine, 4 * _MAPS, 1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        middle = self.middle(fine)
        return self.fine_up(fine + self.middle_up(middle + self.coarse(middle)))


def _doubling(before: int, after: int) -> list[nn.Module]:
    return [_convolution(before, after, 1), nn.Upsample(scale_factor=2)]


def build_cell_network(config: CellConfig) -> nn.Module:
    """A network with random weights.

    The epithelium network sees 16 pixels in each direction and has no strides, so its output does not depend on where a
    block starts.
    """
    if config.kind == "nuclei":
        return _UNet(config)
    widening = [_Residual(16, dilation) for dilation in (2, 4, 8, 1)]
    return nn.Sequential(_convolution(len(config.channels), 16), nn.ReLU(), *widening, nn.Conv2d(16, 1, 1))


def load_cell_network(model: CellModel) -> nn.Module:
    """The model's network, on the CPU."""
    network = build_cell_network(model.config)
    weights = {name: value for name, value in load_file(model.weights).items() if not name.startswith(FOREST_PREFIX)}
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ModelError(
            f"The weights of the model {model.name} do not fit its config.json ({cause(error)}). Copy it again."
        ) from error
    return network.eval()


def save_cell_model(
    network: nn.Module, config: CellConfig, folder: Path, forest: Mapping[str, ArrayLike] | None = None
) -> None:
    """Write all of a model folder but its card. A forest shares the network's file, so one digest covers both."""
    trees = {FOREST_PREFIX + name: torch.as_tensor(values) for name, values in (forest or {}).items()}
    write_text(folder / CONFIG, config.model_dump_json(indent=1) + "\n")
    save_file(
        {name: each.cpu().contiguous() for name, each in (network.state_dict() | trees).items()}, folder / WEIGHTS
    )
