"""The small U-Net that serves for nuclei and for epithelium."""

from safetensors.torch import load_file
from torch import Tensor, nn

from trigone.cells.model import CellConfig, CellModel
from trigone.core.errors import ModelError, cause

FOREST_PREFIX = "forest."  # of the arrays in an epithelium model's weights that are not the network's
FOREGROUND, DOWN, RIGHT, PROXIMITY, LOG_SIZE = range(5)  # the maps of a nuclei network


def _convolution(before: int, after: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(before, after, side, stride, (side - 1) // 2, bias=False), nn.BatchNorm2d(after))


def _halving(before: int, after: int, side: int = 4) -> nn.Sequential:
    return nn.Sequential(_convolution(before, after, side, 2), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution, self.activation = _convolution(width, width), nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.convolution(x) + x)


def _residuals(width: int, count: int) -> list[nn.Module]:
    return [_Residual(width) for _ in range(count)]


class UNet(nn.Module):
    """Maps of the same size as the input, whose sides are multiples of 8.

    No layer works at full resolution, where a convolution costs most: the last one writes 2 × 2 pixels at a time.
    """

    def __init__(self, config: CellConfig) -> None:
        super().__init__()
        self.inputs, outputs = (1, 5) if config.kind == "nuclei" else (len(config.channels), 1)
        fine, middle, coarse = config.widths
        self.fine = nn.Sequential(_halving(self.inputs, fine), _Residual(fine))
        self.middle = nn.Sequential(_halving(fine, middle, 3), *_residuals(middle, 2))
        self.coarse = nn.Sequential(_halving(middle, coarse, 3), *_residuals(coarse, 2), *_doubling(coarse, middle))
        self.middle_up = nn.Sequential(*_residuals(middle, 2), *_doubling(middle, fine))
        self.fine_up = nn.Sequential(*_residuals(fine, 2), nn.Conv2d(fine, 4 * outputs, 1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        middle = self.middle(fine)
        return self.fine_up(fine + self.middle_up(middle + self.coarse(middle)))


def _doubling(before: int, after: int) -> list[nn.Module]:
    return [_convolution(before, after, 1), nn.Upsample(scale_factor=2)]


def load_unet(model: CellModel) -> UNet:
    """The model's network, on the CPU."""
    network = UNet(model.config)
    weights = {name: value for name, value in load_file(model.weights).items() if not name.startswith(FOREST_PREFIX)}
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ModelError(
            f"The weights of the model {model.name} do not fit its config.json ({cause(error)}). Copy it again."
        ) from error
    return network.eval()
