"""Layers and padding that several networks use."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

_SAMPLE = 20_000  # the most patches used to estimate the features' means and standard deviations


def convolution(channels: int, width: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU())


class Standardiser(nn.Module):
    """Standardises features by their training values, and optionally keeps `components` principal components."""

    centre: Tensor
    spread: Tensor
    basis: Tensor

    def __init__(self, features: int, components: int | None = None) -> None:
        super().__init__()
        self.size = min(components or features, features)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.register_buffer("basis", torch.zeros(features, self.size if self.size < features else 0))

    def fit(self, values: Tensor) -> None:
        """Estimate the scaling. A floor on the SD stops a nearly constant feature from dominating later."""
        values = values[~values.isnan().any(1)]
        if not values.numel():
            return
        values = values[:: math.ceil(len(values) / _SAMPLE)]
        self.centre = values.mean(0)
        spread = values.std(0, correction=0)
        self.spread = spread.clamp(min=0.1 * float(spread.mean()) + 1e-6)
        if self.basis.numel():
            scaled = (values - self.centre) / self.spread
            variances, directions = torch.linalg.eigh((scaled.T @ scaled).double() / len(scaled))
            self.basis = (directions[:, -self.size :] / variances[-self.size :].mean().clamp(min=1e-12).sqrt()).float()

    def forward(self, values: Tensor) -> Tensor:
        """Standardise `values`. NaN is replaced by the training mean."""
        scaled = ((values - self.centre) / self.spread).nan_to_num()
        return scaled @ self.basis if self.basis.numel() else scaled


def padded(parts: Sequence[np.ndarray], tokens: int) -> tuple[Tensor, Tensor]:
    """Pad each bag's patch indices with 0 to the length `tokens`. Return them with a mask of the real patches."""
    real = np.arange(tokens) < np.array([len(part) for part in parts])[:, None]
    rows = np.zeros(real.shape, np.int64)
    rows[real] = np.concatenate(parts)
    return torch.from_numpy(rows), torch.from_numpy(real)
