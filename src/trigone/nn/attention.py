"""The one gated-attention module (Ilse and others, 2018)."""

import torch
from torch import Tensor, nn


class GatedAttention(nn.Module):
    """Weights that sum to 1 over the `real` members of each bag, and are 0 on its padding."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.value, self.gate, self.weigh = nn.Linear(width, hidden), nn.Linear(width, hidden), nn.Linear(hidden, 1)

    def forward(self, members: Tensor, real: Tensor) -> Tensor:
        """`members` has axes bag, member, feature."""
        scores = self.weigh(self.value(members).tanh() * self.gate(members).sigmoid())[..., 0]
        return scores.masked_fill(~real, -torch.inf).softmax(dim=-1)
