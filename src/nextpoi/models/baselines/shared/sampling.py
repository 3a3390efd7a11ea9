"""Learning from a target and a few negatives."""

from abc import abstractmethod

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, starts_of
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.network import Baseline
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import like

# Someone who has been nearly everywhere gets some visited negatives, rather than an endless loop.
_MOST_REDRAWS = 8


def visit_counts(log: Log) -> csr_array:
    """Users by places."""
    ones = np.ones(len(log), np.float32)
    return csr_array((ones, (log.user, log.checkins.poi)), (len(log.users), len(log.places)))


def with_others(targets: Ints, size: int, count: int, rng: np.random.Generator) -> Ints:
    """Each target, followed by `count` other numbers below `size`."""
    steps = rng.integers(1, max(2, size), (len(targets), count + 1))
    steps[:, 0] = 0
    return (targets[:, None] + steps) % size


def against(vectors: Tensor, table: Tensor, candidates: Ints | None) -> Tensor:
    """Each vector's dot product with its row of candidates, or with the whole table."""
    if candidates is None:
        return vectors @ table.T
    starts = np.arange(len(candidates) + 1) * candidates.shape[1]
    return Pairs(starts, candidates.ravel()).dots(vectors, table).view(candidates.shape)


# In each of these losses the first column of `scores` is the target's.
def bpr(scores: Tensor) -> Tensor:
    return F.softplus(scores[:, 1:] - scores[:, :1]).mean()


def bce(scores: Tensor) -> Tensor:
    return (F.softplus(-scores[:, 0]) + F.softplus(scores[:, 1:]).sum(dim=1)).mean()


def hinge(scores: Tensor, margin: float) -> Tensor:
    return (margin + scores[:, 1:] - scores[:, :1]).relu().mean()


def squared_norms(table: Tensor, numbers: Ints) -> Tensor:
    """The batch's mean, where the negatives, if any, count as one row between them."""
    numbers = numbers.reshape(len(numbers), -1)
    uses = np.bincount(numbers[:, 0], minlength=len(table)).astype(np.float32)
    uses += np.bincount(numbers[:, 1:].ravel(), minlength=len(table)) / max(1, numbers.shape[1] - 1)
    used = Pairs(starts_of(uses > 0), np.flatnonzero(uses))
    # Both factors have the same gradient, and each would fill a whole table with it.
    norms = like(uses[used.columns] / len(numbers), table) @ used.dots(table.detach(), table)
    return 2 * norms - norms.detach()


class Sampled(Baseline):
    """One function scores targets, negatives and, for serving, every place."""

    has_softmax = False

    @abstractmethod
    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor: ...

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        if self.options.sampler == "unvisited":
            self._visited = np.unique(log.user * np.int64(self.sizes.pois) + log.checkins.poi)

    def candidates(self, queries: Queries, targets: Ints) -> Ints:
        """Each target, followed by its negatives."""
        pois = self.sizes.pois
        drawn = with_others(targets, pois, self.options.negatives, self.rng)
        if self.options.sampler == "unvisited":
            row, column = np.nonzero(np.arange(drawn.shape[1]) * np.ones_like(drawn))
            for _ in range(_MOST_REDRAWS):
                keys = queries.user[row] * np.int64(pois) + drawn[row, column]
                again = self._visited.take(self._visited.searchsorted(keys), mode="clip") == keys
                if not again.any():
                    break
                row, column = row[again], column[again]
                drawn[row, column] = with_others(targets[row], pois, 1, self.rng)[:, 1]
        return drawn

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        return bpr(self.scores(queries, self.candidates(queries, targets)))
