"""Summing a few rows of a table for each of many tokens."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.kernels import kernel
from nextpoi.models.devices import upload
from nextpoi.models.layers.cpu import raw


def sum_rows(table: Tensor, rows: Ints) -> Tensor:
    """`table[rows].sum(1)` in float32 or float64, where a row of -1 adds nothing."""
    if table.is_cpu:
        return _SumRows.apply(table.contiguous(), rows)
    return sum_rows_padded(table, rows)


def sum_rows_padded(table: Tensor, rows: Ints) -> Tensor:
    # Unlike `embedding`, indexing sums its gradient in the same order every time on a GPU.
    return F.pad(table, (0, 0, 0, 1))[upload(rows, table.device)].sum(dim=1)


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Ints) -> Tensor:
        ctx.rows, ctx.shape = rows, table.shape
        sums = table.new_empty((len(rows), table.shape[1]))
        _gather(raw(table), rows, raw(sums))
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        by_table = gradient.new_empty(ctx.shape)
        _scatter(raw(gradient.contiguous()), ctx.rows, raw(by_table))
        return by_table, None


@kernel()
def _gather(table: Floats, rows: Ints, sums: Floats) -> None:
    for token in range(len(rows)):
        sums[token] = 0
        for row in rows[token]:
            for column in range(table.shape[1] if row >= 0 else 0):
                sums[token, column] += table[row, column]


@kernel()
def _scatter(gradient: Floats, rows: Ints, by_table: Floats) -> None:
    by_table.fill(0)
    for token in range(len(rows)):
        for row in rows[token]:
            for column in range(by_table.shape[1] if row >= 0 else 0):
                by_table[row, column] += gradient[token, column]
