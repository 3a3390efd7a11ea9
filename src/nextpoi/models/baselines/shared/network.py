"""The base of every baseline's network, which is both trained and served."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nextpoi.data.arrays import Ints, changes, cut, ranges
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.layers.dropout import dropout
from nextpoi.models.layers.rows import Head
from nextpoi.models.neural import Network, log_popularity

# Trains some parameters first: (what for, parameters, loss of a batch, samples, step options).
Pretrain = Callable[[str, torch.nn.Module, Callable[[Ints], Tensor], int, dict[str, Any]], None]

_VALUES_PER_CHUNK = 1 << 21
_MOST_QUERIES_PER_CHUNK = 512  # their histories take memory too


class Sizes(NamedTuple):
    """All that the shapes of a network's tables follow from, besides its options."""

    users: int
    pois: int
    categories: int
    category_pairs: int = 0


class Baseline(Network[Any]):
    """`__init__` makes only what serving needs. `prepare` adds what training needs."""

    log_popularity: Tensor
    # Without a row for the user, such a network has nothing to go on.
    needs_known_user: ClassVar[bool] = False
    # How many numbers it holds at once for each query and candidate.
    values_per_score: ClassVar[int] = 1

    def __init__(self, sizes: Sizes, options: Any) -> None:
        super().__init__()
        self.sizes, self.options = sizes, options
        self.register_buffer("log_popularity", torch.zeros(sizes.pois))

    @classmethod
    def sizes_of(cls, log: Log) -> Sizes:
        return Sizes(len(log.users), len(log.places), len(log.places.category.vocabulary))

    def prepare(self, log: Log) -> None:
        """Take counts, graphs and the like from the training log."""
        self.log_popularity = log_popularity(log)
        self.rng = np.random.default_rng(int(torch.randint(1 << 62, ())))

    def pretrain(self, train: Pretrain) -> None:
        """Runs once on the device, before the first epoch."""

    def samples(self, log: Log, targets: Ints) -> Ints:
        """The rows that an epoch goes over."""
        return targets

    def reach(self, queries: Queries) -> Ints | None:
        """How many of its latest check-ins each query reads, if queries can share their states."""
        return None

    def batches(self, queries: Queries, size: int) -> Iterable[Ints]:
        """One epoch, in random order. Queries that share a window stay together."""
        if (reach := self.reach(queries)) is None:
            return cut(self.rng.permutation(len(queries)), size)
        first = np.flatnonzero(changes(queries.user, queries.lengths - reach))
        order = self.rng.permutation(len(first))
        return cut(ranges(first[order], np.diff(first, append=len(queries))[order]), size)

    @abstractmethod
    def scores(self, queries: Queries) -> Tensor:
        """Queries by training places, for queries that have a history."""

    def settle(self) -> None:
        """Work out, for serving, whatever no query changes."""

    def scorer(self) -> Self:
        self.settle()
        with torch.device("meta"):
            copy = type(self)(self.sizes, self.options)
        trained = self.state_dict()
        copy.load_state_dict({key: trained[key].clone() for key in copy.state_dict()}, assign=True)
        return copy

    def forward(self, queries: Queries) -> Tensor:
        is_warm = queries.lengths > 0
        if self.needs_known_user:
            is_warm &= (queries.user >= 0) & (queries.user < self.sizes.users)
        size = _VALUES_PER_CHUNK // (self.values_per_score * self.sizes.pois)
        size = min(max(1, size), _MOST_QUERIES_PER_CHUNK)
        if is_warm.all() and len(queries) <= size:
            return self.scores(queries)
        scores = self.log_popularity.repeat(len(queries), 1)
        for chunk in cut(np.flatnonzero(is_warm), size):
            scores[chunk] = self.scores(queries[chunk])
        return scores

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.options.dropout, self.training)


class Classifier(Baseline):
    """Turns a query into features, from which `head` gives the places' logits."""

    head: Head

    @abstractmethod
    def features(self, queries: Queries) -> Tensor: ...

    def scores(self, queries: Queries) -> Tensor:
        return self.head.logits(self.features(queries))

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        return self.head.loss(self.features(queries), targets, dtype, self.softmax)
