"""Data-parallel steps: each process takes a share of a batch, and their gradients are summed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from nextpoi import cluster

_shared_rows = 0


@contextmanager
def sharing(rows: int) -> Iterator[slice]:
    """This process's share of a batch. One that is too small to go round is left whole."""
    global _shared_rows
    _shared_rows = rows if 1 < cluster.size() <= rows else 0
    try:
        yield batch_and_share(rows)[1]
    finally:
        _shared_rows = 0


def batch_and_share(own_rows: int) -> tuple[int, slice]:
    """The size of the whole batch, and where this process's rows lie in it."""
    if not _shared_rows:
        return own_rows, slice(0, own_rows)
    return _shared_rows, cluster.share_of(_shared_rows)


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        torch.distributed.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Summed.forward(ctx, gradient)


def whole_batch(own: Tensor) -> Tensor:
    """Every process's rows, for a loss that sets a batch's rows against one another."""
    if not _shared_rows:
        return own
    whole = own.new_zeros((_shared_rows, *own.shape[1:]))
    whole[cluster.share_of(_shared_rows)] = own
    return _Summed.apply(whole)


def sum_gradients(network: nn.Module, loss: Tensor) -> Tensor:
    """Returns the sum of the losses, which travels with them."""
    gradients = [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
    torch.distributed.all_reduce(flat := torch.cat([x.flatten() for x in (*gradients, loss)]))
    for gradient, part in zip(
        gradients, flat[:-1].split([g.numel() for g in gradients]), strict=True
    ):
        gradient.copy_(part.view_as(gradient))
    return flat[-1].clone()
