"""Softmax cross-entropy over a whole table, without keeping the scores for the backward pass."""

from typing import Any

import torch
from torch import Tensor

_SCORES_PER_CHUNK = 1 << 23
_FEWEST_QUERIES_PER_CHUNK = 256  # each chunk also costs a pass over the table's gradient


class _SoftmaxLoss(torch.autograd.Function):
    """Finds the gradients along with the loss, while each chunk's scores are still in cache."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        size = max(_FEWEST_QUERIES_PER_CHUNK, _SCORES_PER_CHUNK // len(table))
        losses, by_query, by_table = [], [], None
        for chunk, wanted in zip(queries.split(size), targets.split(size), strict=True):
            errors = chunk @ table.T
            losses.append(_scores_to_errors(errors, wanted))
            by_query.append(errors @ table)
            by_table = errors.T @ chunk if by_table is None else by_table.addmm_(errors.T, chunk)
        ctx.gradients = torch.cat(by_query), by_table
        return torch.cat(losses).mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        by_query, by_table = ctx.gradients
        scale = gradient / len(by_query)
        return by_query * scale, by_table * scale, None


def _scores_to_errors(scores: Tensor, targets: Tensor) -> Tensor:
    """Overwrite scores with softmax minus one-hot, and return each row's loss."""
    at_target = targets[:, None]
    torch.log_softmax(scores, dim=1, out=scores)
    log_hit = scores.gather(1, at_target)
    scores.exp_().scatter_(1, at_target, log_hit.expm1())
    return -log_hit[:, 0].float()


def softmax_loss(queries: Tensor, table: Tensor, targets: Tensor) -> Tensor:
    """The same as `cross_entropy(queries @ table.T, targets)`."""
    return _SoftmaxLoss.apply(queries, table, targets)
