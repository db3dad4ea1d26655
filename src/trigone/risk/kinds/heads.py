"""Pooling heads, which turn a bag of patches into one vector.

Each head takes `patches` (with axes bag, patch, width), `bias` (added to the attention scores, and -inf for padding)
and `xy` (in patch widths). It returns the vector and each patch's attention. Padding affects neither.
"""

import math

import torch
from torch import Tensor, nn

from trigone.nn.attention import GatedAttention

Pooled = tuple[Tensor, Tensor]
_NEIGHBOURS = 8


class Attention(nn.Module):
    """Exact multi-head attention of normalised `queries` to normalised `tokens`, added to the queries."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(0.1))

    def forward(self, queries: Tensor, tokens: Tensor, bias: Tensor | None = None) -> Pooled:
        """The new queries, and the weights with axes bag, head, query, token."""
        parts = self.query(self.norm(queries)), *self.key_value(self.norm(tokens)).chunk(2, dim=-1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        scores = query / math.sqrt(query.shape[-1]) @ key.mT
        weights = (scores if bias is None else scores + bias[:, None, None]).softmax(-1)
        return queries + self.out((weights @ value).transpose(1, 2).flatten(2)), weights


class TransMil(nn.Module):
    """Shao and others (2021). Patches lie on a square grid of fixed size for PPEG, in the order of the bag."""

    def __init__(self, width: int, heads: int, patches: int) -> None:
        super().__init__()
        self.side = math.ceil(math.sqrt(patches))
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.first = Attention(width, heads)
        self.second = Attention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.ppeg = nn.ParameterList(nn.Conv2d(width, width, size, groups=width).weight for size in (7, 5, 3))
        self.ppeg_bias = nn.Parameter(torch.zeros(width))

    def forward(self, patches: Tensor, bias: Tensor, xy: Tensor) -> Pooled:
        tokens = torch.cat([self.token.expand(len(patches), -1, -1), patches], 1)
        seen = nn.functional.pad(bias, (1, 0))
        tokens, _ = self.first(tokens, tokens, seen)
        tokens = torch.cat([tokens[:, :1], self._positioned(tokens[:, 1:] * bias.isfinite()[..., None])], 1)
        token, weights = self.second(tokens[:, :1], tokens, seen)  # nothing uses the patches' own outputs
        return self.norm(token[:, 0]), weights[:, :, 0, 1:].mean(1)

    def _positioned(self, patches: Tensor) -> Tensor:
        count = patches.shape[1]
        grid = nn.functional.pad(patches, (0, 0, 0, self.side**2 - count)).mT.unflatten(2, (self.side, self.side))
        # The three convolutions are summed, which equals one convolution with the sum of their kernels.
        kernel = torch.stack([nn.functional.pad(each, [(7 - each.shape[-1]) // 2] * 4) for each in self.ppeg]).sum(0)
        mixed = nn.functional.conv2d(grid, kernel, self.ppeg_bias, padding=3, groups=grid.shape[1])
        return patches + mixed.flatten(2).mT[:, :count]


class AttMil(nn.Module):
    """Gated attention (Ilse and others, 2018)."""

    def __init__(self, width: int, heads: int, patches: int) -> None:
        super().__init__()
        self.attention = GatedAttention(width, width // 2)

    def forward(self, patches: Tensor, bias: Tensor, xy: Tensor) -> Pooled:
        weights = self.attention(patches, bias)
        return (weights[:, None] @ patches)[:, 0], weights


class PatchGcn(nn.Module):
    """Chen and others (2021): three residual graph convolutions over each patch's eight nearest, then gated attention.

    A convolution adds the softmax-weighted mean of the neighbours' features to a patch's own, and applies an MLP.
    """

    def __init__(self, width: int, heads: int, patches: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(3)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.join = nn.Sequential(nn.Linear(4 * width, width), nn.ReLU())
        self.pool = AttMil(width, heads, patches)

    def forward(self, patches: Tensor, bias: Tensor, xy: Tensor) -> Pooled:
        real = bias.isfinite()
        distances = (xy[:, :, None] - xy[:, None]).square().sum(-1).masked_fill(~real[:, None], torch.inf)
        radius = distances.sort(-1).values[..., : _NEIGHBOURS + 1][..., -1:]
        edges = ((distances <= radius) & real[:, None]).to(patches.dtype)
        states = [patches]
        for layer, norm in zip(self.layers, self.norms, strict=True):
            messages = norm(states[-1]).relu()
            weights = messages.clamp(max=20).exp()
            states.append(states[-1] + layer(messages + edges @ (weights * messages) / (edges @ weights)))
        return self.pool(self.join(torch.cat(states, -1)), bias, xy)


class Perceiver(nn.Module):
    """Jaegle and others (2021): a few learned latents read the patches, then attend to each other, `reads` times."""

    reads, latents = 1, 16

    def __init__(self, width: int, heads: int, patches: int) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.randn(1, self.latents, width))
        self.norm = nn.LayerNorm(width)
        self.crossing = nn.ModuleList(Attention(width, heads) for _ in range(self.reads))
        self.mixing = nn.ModuleList(Attention(width, heads) for _ in range(self.reads))
        self.feeding = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
            for _ in range(self.reads)
        )

    def forward(self, patches: Tensor, bias: Tensor, xy: Tensor) -> Pooled:
        latents = self.start.expand(len(patches), -1, -1)
        attention = []
        for cross, mix, feed in zip(self.crossing, self.mixing, self.feeding, strict=True):
            latents, weights = cross(latents, patches, bias)
            latents, _ = mix(latents, latents)
            latents = latents + feed(latents)
            attention.append(weights.mean((1, 2)))
        return self.norm(latents.mean(1)), torch.stack(attention).mean(0)


class MultiPerceiver(Perceiver):
    """A Perceiver whose latents read the patches three times."""

    reads = 3


HEADS: dict[str, type[nn.Module]] = {
    "transmil": TransMil,
    "attmil": AttMil,
    "patch-gcn": PatchGcn,
    "perceiver": Perceiver,
    "multi-perceiver": MultiPerceiver,
}
