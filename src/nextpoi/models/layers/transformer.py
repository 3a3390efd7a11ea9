"""The two halves of an attention block."""

import torch
from torch import Tensor, nn

from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.dropout import dropout
from nextpoi.models.layers.pairs import Pairs


class Attention(nn.Module):
    """Multi-head scaled dot-product attention, with dropout on its weights."""

    def __init__(self, dim: int, heads: int, rate: float, projected: bool = True) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.query, self.key, self.value = (Dense(dim, dim) for _ in range(3))
        self.out = Dense(dim, dim) if projected else nn.Identity()

    def forward(self, asking: Tensor, rows: Tensor, pairs: Pairs) -> Tensor:
        """`pairs` says which of `rows` each asker sees."""
        scale = (asking.shape[1] // self.heads) ** -0.5
        parts = self.query(asking) * scale, self.key(rows), self.value(rows)
        heads = [
            pairs.sums(dropout(pairs.softmax(pairs.dots(q, k)), self.rate, self.training), v)
            for q, k, v in zip(*(part.chunk(self.heads, dim=1) for part in parts), strict=True)
        ]
        return self.out(torch.cat(heads, dim=1))


class FeedForward(nn.Module):
    """With its residual connection."""

    def __init__(self, dim: int, rate: float) -> None:
        super().__init__()
        self.rate, self.first, self.second = rate, Dense(dim, dim), Dense(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        hidden = dropout(self.first(x).relu(), self.rate, self.training)
        return x + dropout(self.second(hidden), self.rate, self.training)
