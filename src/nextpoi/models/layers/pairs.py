"""Dot products, softmax and weighted sums over listed pairs of rows, with no padding."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from nextpoi.data.arrays import Ints, ranges, read_only, starts_of
from nextpoi.models.layers import pairs_kernel as kernels
from nextpoi.models.layers.cpu import raw
from nextpoi.models.layers.rows import add_rows, indices, like, take


class Pairs:
    """Owner `i` is paired with the rows `columns[starts[i] : starts[i + 1]]` of some table.

    It stands for a history's steps, a node's incoming edges or a query's candidates.
    """

    use_kernels = True

    def __init__(self, starts: Ints, columns: Ints) -> None:
        self.starts, self.columns = read_only(starts, np.int64), read_only(columns, np.int64)

    @classmethod
    def spans(cls, first: Ints, length: Ints) -> Self:
        return cls(starts_of(length), ranges(first, length))

    @classmethod
    def grouped(cls, owner: Ints, columns: Ints, owners: int) -> tuple[Self, Ints]:
        """From pairs in any order. Also gives the order that they were put in."""
        order = np.argsort(owner, kind="stable")
        return cls(starts_of(np.bincount(owner, minlength=owners)), columns[order]), order

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.lengths)

    def onto(self, columns: Ints) -> "Pairs":
        """The same owners, with other columns."""
        return Pairs(self.starts, columns)

    def dots(self, owners: Tensor, table: Tensor) -> Tensor:
        """A number for each pair."""
        if table.is_cpu and self.use_kernels:
            return _Dots.apply(self, owners.contiguous(), table.contiguous())
        return (take(owners, self.owner) * take(table, self.columns)).sum(dim=1)

    def sums(self, weights: Tensor, table: Tensor) -> Tensor:
        """For each owner, its rows under these weights; zero if it has none."""
        if table.is_cpu and self.use_kernels:
            return _Sums.apply(self, weights.contiguous(), table.contiguous())
        return add_rows(weights[:, None] * take(table, self.columns), self.owner, len(self))

    def softmax(self, logits: Tensor) -> Tensor:
        """Over each owner's pairs."""
        if logits.is_cpu and self.use_kernels:
            return _Softmax.apply(self, logits.contiguous())
        top = logits.new_zeros(len(self)).scatter_reduce(
            0, indices(self.owner, logits), logits.detach(), "amax", include_self=False
        )
        odds = (logits - take(top, self.owner)).exp()
        return odds / take(add_rows(odds, self.owner, len(self)), self.owner)

    def pool(self, logits: Tensor, table: Tensor) -> Tensor:
        return self.sums(self.softmax(logits), table)

    def attend(self, wanted: Tensor, table: Tensor) -> Tensor:
        return self.pool(self.dots(wanted, table), table)

    def means(self, table: Tensor) -> Tensor:
        return self.sums(like(1 / self.lengths[self.owner], table), table)

    def run(self, kernel: Any, shape: tuple[int, ...], *tensors: Tensor) -> Tensor:
        out = tensors[0].new_zeros(shape)
        kernel(self.starts, self.columns, *(raw(x.contiguous()) for x in tensors), raw(out))
        return out


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pairs, owners: Tensor, table: Tensor) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(owners, table)
        return pairs.run(kernels.dots, pairs.columns.shape, owners, table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        (owners, table), by_owners = ctx.saved_tensors, None
        if ctx.needs_input_grad[1]:
            by_owners = ctx.pairs.run(kernels.sums, owners.shape, gradient, table)
        return None, by_owners, ctx.pairs.run(kernels.spread, table.shape, gradient, owners)


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pairs, weights: Tensor, table: Tensor) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(weights, table)
        return pairs.run(kernels.sums, (len(pairs), table.shape[1]), weights, table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        (weights, table), by_weights = ctx.saved_tensors, None
        if ctx.needs_input_grad[1]:
            by_weights = ctx.pairs.run(kernels.dots, weights.shape, gradient, table)
        return None, by_weights, ctx.pairs.run(kernels.spread, table.shape, weights, gradient)


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pairs, logits: Tensor) -> Tensor:
        odds = pairs.run(kernels.less_largest, logits.shape, logits).exp_()
        ctx.pairs, shares = pairs, pairs.run(kernels.over_total, logits.shape, odds)
        ctx.save_for_backward(shares)
        return shares

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        [shares] = ctx.saved_tensors
        return None, ctx.pairs.run(kernels.softmax_gradient, shares.shape, shares, gradient)
