"""Gated attention (Ilse and others, 2018)."""

import torch
from torch import Tensor, nn


class GatedAttention(nn.Module):
    """Attention weights that sum to 1 over each bag. `bias` is added to the scores, and is -inf on padding."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.value = nn.Linear(width, hidden)
        self.gate = nn.Linear(width, hidden)
        self.weigh = nn.Linear(hidden, 1)

    def forward(self, members: Tensor, bias: Tensor) -> Tensor:
        """`members` has axes bag, member, feature."""
        scores = self.weigh(self.value(members).tanh() * self.gate(members).sigmoid())[..., 0]
        return (scores + bias).softmax(dim=-1)


def padding_bias(real: Tensor) -> Tensor:
    return torch.zeros(real.shape, device=real.device).masked_fill(~real, -torch.inf)
