"""Rows of tables, picked by NumPy numbers."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints
from nextpoi.models.devices import upload
from nextpoi.models.layers.softmax import softmax_loss

# From vectors, a table to score them against, their targets and a precision, to a loss.
Softmax = Callable[[Tensor, Tensor, Ints, torch.dtype], Tensor]


def like(array: NDArray[Any], other: Tensor) -> Tensor:
    return upload(torch.tensor(array, dtype=other.dtype), other.device)


def indices(numbers: Ints, other: Tensor) -> Tensor:
    return upload(numbers.astype(np.int64), other.device)


def take(table: Tensor, numbers: Ints) -> Tensor:
    """`table[numbers]`, by whichever way sums its gradient in a fixed order on this device."""
    index = indices(numbers, table)
    if not table.is_cpu:
        return table[index]
    rows = table.index_select(0, index.flatten())
    return rows if index.ndim == 1 else rows.unflatten(0, index.shape)


def add_rows(rows: Tensor, numbers: Ints, size: int) -> Tensor:
    """A table of `size` rows, each the sum of those that have its number."""
    total, index = rows.new_zeros((size, *rows.shape[1:])), indices(numbers, rows)
    if rows.is_cpu:
        return total.index_add_(0, index, rows)
    return total.index_put_((index,), rows, accumulate=True)


def cross_entropy(x: Tensor, table: Tensor, targets: Ints, dtype: torch.dtype) -> Tensor:
    """Of the scores `x @ table.T`."""
    return softmax_loss(x.to(dtype), table.to(dtype), indices(targets, x))


class Table(nn.Module):
    """Embeddings. A number that it has no row for reads as zeros.

    `of` says whose rows they are, so that a forgotten user's or place's can be wiped.
    """

    weight: Tensor

    def __init__(
        self,
        rows: int,
        dim: int,
        of: Literal["users", "places"] | None = None,
        std: float = 0.1,
        trained: bool = True,
    ) -> None:
        super().__init__()
        self.of = of
        if trained:
            self.weight = nn.Parameter(torch.randn(rows, dim) * std)
        else:
            self.register_buffer("weight", torch.zeros(rows, dim))

    def forward(self, numbers: Ints) -> Tensor:
        is_known = (numbers >= 0) & (numbers < len(self.weight))
        if is_known.all():
            return take(self.weight, numbers)
        return take(self.weight, numbers * is_known) * like(is_known[..., None], self.weight)

    def padded(self, numbers: Ints) -> tuple[Tensor, Ints]:
        """The table with a last row of zeros, and `numbers` with the unknown ones set to that."""
        rows = len(self.weight)
        return F.pad(self.weight, (0, 0, 0, 1)), np.where(numbers < 0, rows, numbers.clip(max=rows))


class Head(Table):
    """A linear layer, with a bias, that gives a logit for each row."""

    def __init__(self, rows: int, width: int, of: Literal["places"] | None = "places") -> None:
        super().__init__(rows, width + 1, of, std=0.3 * width**-0.5)

    def logits(self, x: Tensor) -> Tensor:
        return F.pad(x, (0, 1), value=1) @ self.weight.T

    def loss(
        self, x: Tensor, targets: Ints, dtype: torch.dtype, softmax: Softmax = cross_entropy
    ) -> Tensor:
        """Cross-entropy, to which a target of -1 adds nothing."""
        if (targets < 0).any():
            wanted = indices(targets, x)
            total = F.cross_entropy(self.logits(x), wanted, ignore_index=-1, reduction="sum")
            return total / len(targets)
        return softmax(F.pad(x, (0, 1), value=1), self.weight, targets, dtype)
