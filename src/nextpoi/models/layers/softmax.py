"""Softmax cross-entropy over a whole table, without keeping the scores for the backward pass."""

from typing import Any

import torch
from torch import Tensor

from nextpoi.models.layers.cpu import has_kernels, match_threads, raw
from nextpoi.models.layers.softmax_kernel import scores_to_errors

_SCORES_PER_CHUNK = 1 << 23
_FEWEST_QUERIES_PER_CHUNK = 256  # each chunk also costs a pass over the table's gradient


def softmax_loss(queries: Tensor, table: Tensor, targets: Tensor) -> Tensor:
    """The same as `cross_entropy(queries @ table.T, targets)`.

    With a leading dimension on `queries` and `table`, it is the sum of that many such losses.
    """
    return _SoftmaxLoss.apply(queries, table, targets)


class _SoftmaxLoss(torch.autograd.Function):
    """Finds the gradients along with the loss, while each chunk's scores are still in cache."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        size = max(_FEWEST_QUERIES_PER_CHUNK, _SCORES_PER_CHUNK // table[..., 0].numel())
        losses, by_query, by_table = [], [], None
        for chunk, wanted in zip(queries.split(size, dim=-2), targets.split(size), strict=True):
            errors = chunk @ table.mT
            wanted = wanted.expand(errors.shape[:-1]).flatten()
            losses.append(_scores_to_errors(errors.flatten(end_dim=-2), wanted))
            by_query.append(errors @ table)
            share = errors.mT @ chunk
            by_table = share if by_table is None else by_table.float().add_(share)
        ctx.gradients = torch.cat(by_query, dim=-2), by_table
        return torch.cat(losses).sum() / len(targets)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        by_query, by_table = ctx.gradients
        scale = gradient / by_query.shape[-2]
        return by_query * scale, by_table * scale, None


def _scores_to_errors(scores: Tensor, targets: Tensor) -> Tensor:
    """Overwrite scores with softmax minus one-hot, and return each row's loss."""
    if has_kernels(scores):
        return torch.from_numpy(scores_to_errors(raw(scores), targets.numpy(), match_threads()))
    log_shares = torch.log_softmax(scores, dim=1, dtype=torch.float32)
    log_hit = log_shares.gather(1, targets[:, None])
    scores.copy_(log_shares.exp_().scatter_(1, targets[:, None], log_hit.expm1()))
    return -log_hit[:, 0]
