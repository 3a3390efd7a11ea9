"""Attention over spans of one packed table, with no padding on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpoi.data.arrays import Floats, Ints, starts_of
from nextpoi.data.kernels import kernel
from nextpoi.models.devices import upload
from nextpoi.models.layers.cpu import raw

_FAST = {"reassoc", "contract", "nsz"}


def attend(wanted: Tensor, table: Tensor, first: Ints, length: Ints) -> Tensor:
    """For each asker and head, the mean of its span of rows under softmax(wanted · row).

    `wanted` and the result are askers by heads by d. No span is empty.
    """
    if table.is_cpu:
        return _Attend.apply(wanted.contiguous(), table.contiguous(), first, length)
    return attend_padded(wanted, table, first, length)


def attend_padded(wanted: Tensor, table: Tensor, first: Ints, length: Ints) -> Tensor:
    steps = torch.arange(int(length.max()), device=table.device)
    first_row, rows = upload(np.stack((first, length))[..., None], table.device)
    padding = steps >= rows
    # The padding reads rows all over the table, so that no one row collects a long sum of zeros.
    read = table[(first_row + steps) % len(table)]
    scores = (wanted @ read.mT).masked_fill(padding[:, None], -torch.inf)
    return (scores.softmax(dim=2) @ read).to(table.dtype)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, wanted: Tensor, table: Tensor, first: Ints, length: Ints) -> Tensor:
        starts, pooled = starts_of(length), torch.zeros_like(wanted)
        shares = np.empty((starts[-1], wanted.shape[1]), raw(table).dtype)
        ctx.arrays = arrays = raw(wanted), raw(table), first, starts, shares
        _pool(*arrays, raw(pooled))
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        wanted, table, first, starts, shares = ctx.arrays
        by_wanted, by_table = gradient.new_zeros(wanted.shape), gradient.new_zeros(table.shape)
        gradients = raw(gradient.contiguous()), raw(by_wanted), raw(by_table)
        _spread(wanted, table, first, starts, shares, *gradients)
        return by_wanted, by_table, None, None


@kernel(fastmath=_FAST)
def _dots(vector: Floats, table: Floats, first: int, out: Floats) -> None:
    for step in range(len(out)):
        total = vector[0] * table[first + step, 0]
        for column in range(1, len(vector)):
            total += vector[column] * table[first + step, column]
        out[step] = total


@kernel(fastmath=_FAST, error_model="numpy")
def _pool(
    wanted: Floats, table: Floats, first: Ints, starts: Ints, shares: Floats, pooled: Floats
) -> None:
    for asker in range(len(wanted)):
        for head in range(wanted.shape[1]):
            own = shares[starts[asker] : starts[asker + 1], head]
            _dots(wanted[asker, head], table, first[asker], own)
            top, total = own.max(), 0.0
            for step in range(len(own)):
                own[step] = np.exp(own[step] - top)
                total += own[step]
            for step in range(len(own)):
                own[step] /= total
                share, row = own[step], first[asker] + step
                for column in range(table.shape[1]):
                    pooled[asker, head, column] += share * table[row, column]


@kernel(fastmath=_FAST)
def _spread(
    wanted: Floats,
    table: Floats,
    first: Ints,
    starts: Ints,
    shares: Floats,
    gradient: Floats,
    by_wanted: Floats,
    by_table: Floats,
) -> None:
    by_shares = np.empty_like(shares)
    for asker in range(len(wanted)):
        for head in range(wanted.shape[1]):
            own = shares[starts[asker] : starts[asker + 1], head]
            by_own = by_shares[starts[asker] : starts[asker + 1], head]
            _dots(gradient[asker, head], table, first[asker], by_own)
            mean = own[0] * by_own[0]
            for step in range(1, len(own)):
                mean += own[step] * by_own[step]
            for step in range(len(own)):
                share, row = own[step], first[asker] + step
                by_score = share * (by_own[step] - mean)
                for column in range(table.shape[1]):
                    by_wanted[asker, head, column] += by_score * table[row, column]
                for column in range(table.shape[1]):
                    by_table[row, column] += (
                        share * gradient[asker, head, column]
                        + by_score * wanted[asker, head, column]
                    )
