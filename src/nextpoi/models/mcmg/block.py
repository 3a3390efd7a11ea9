"""The encoder block, on days that are packed end to end."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints
from nextpoi.models.layers.attention import attend
from nextpoi.models.layers.dropout import dropout
from nextpoi.models.layers.lookup import sum_rows


class Block(nn.Module):
    """Multi-head self-attention, and then `x + dropout(W₂ ReLU(dropout(W₁ x)))`.

    No keys or values are made. The key map is folded into the query map and the value map into the
    output map, so the check-ins themselves are weighed, and only one that asks costs a product.
    """

    def __init__(self, dim: int, heads: int, rate: float) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.query, self.key = nn.Linear(dim, dim), nn.Linear(dim, dim, bias=False)
        self.value, self.output = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim)
        self.first, self.second = nn.Linear(dim, dim), nn.Linear(dim, dim)

    def forward(self, x: Tensor, starts: Ints, only_last: bool) -> Tensor:
        """The new state of every check-in, or of each day's last."""
        first, length = starts[:-1], np.diff(starts)
        if only_last:
            askers = sum_rows(x, starts[1:, None] - 1)
        else:
            askers, first, length = x, first.repeat(length), length.repeat(length)
        to_wanted, wanted_bias, from_pooled = self._folded()
        wanted = F.linear(askers, to_wanted, wanted_bias).view(len(askers), self.heads, -1)
        pooled = attend(wanted.to(x.dtype), x, first, length)
        x = F.linear(pooled.flatten(1), from_pooled, self.output.bias)
        hidden = dropout(self.first(x).relu_(), self.rate, self.training)
        return x + dropout(self.second(hidden), self.rate, self.training)

    def _folded(self) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value, output = (
            weight.unflatten(0, (self.heads, -1))
            for weight in (
                self.query.weight,
                self.key.weight,
                self.value.weight,
                self.output.weight.T,
            )
        )
        with torch.autocast(key.device.type, enabled=False):  # too small to repay the casts
            key = key.mT * key.shape[1] ** -0.5
            bias = key @ self.query.bias.view(self.heads, -1, 1)
            return (key @ query).flatten(0, 1), bias.flatten(), (value.mT @ output).flatten(0, 1).T
