"""STGCN."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, cut
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Pretrain, Sizes
from nextpoi.models.baselines.shared.options import (
    LEARNING_RATES,
    SAMPLERS,
    Dim,
    Layers,
    SampledOptions,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against, bpr
from nextpoi.models.baselines.stgcn_graph import SLOTS, TYPES, Edges, Graph, two_hour_slot
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import Table, add_rows, like, take
from nextpoi.models.training_options import BatchSize, LearningRate
from nextpoi.models.windows import request_times


class STGCNOptions(SampledOptions):
    dim: Dim = 64
    layers: Layers = 1
    pretraining_steps: int = Field(default=100, ge=0, le=10**6)
    """Of link prediction, before the first epoch."""
    learning_rate: LearningRate = 3e-3
    batch_size: BatchSize = 4096


class STGCNNetwork(Sampled):
    needs_known_user = True

    def __init__(self, sizes: Sizes, options: STGCNOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.served_users = Table(sizes.users, SLOTS * dim, "users", trained=False)
        self.served_places = Table(sizes.pois, SLOTS * dim, "places", trained=False)

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        self.graph, dim = log.derived("stgcn", lambda: Graph(log)), self.options.dim
        self.nodes = nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.graph.nodes, dim)))
        self.maps = nn.Parameter(torch.randn(self.options.layers, TYPES, dim, dim) * dim**-0.5)

    def convolved(self, by_layer: list[Edges]) -> Tensor:
        h = F.normalize(self.nodes)
        for maps, edges in zip(self.maps, by_layer, strict=True):
            # Senders of one type are summed first, so that each map is applied once a receiver.
            keys, group = np.unique(edges.kind * len(h) + edges.receiver, return_inverse=True)
            pairs, order = Pairs.grouped(group, edges.sender, len(keys))
            kind, receiver = np.divmod(keys, len(h))
            sums = pairs.sums(like(edges.weight[order], h), h).split(
                np.bincount(kind, minlength=TYPES).tolist()
            )
            messages = torch.cat([x @ own for x, own in zip(sums, maps, strict=True)])
            h = F.normalize(h + F.normalize(add_rows(messages, receiver, len(h))))
        return h

    def vectors(self, by_layer: list[Edges]) -> tuple[Tensor, Tensor]:
        """The users', and each place's plus its cell's."""
        h, (users, pois, *_) = self.convolved(by_layer), self.sizes
        return h[:users], h[users : users + pois] + take(h, self.graph.cell)

    def pretrain(self, train: Pretrain) -> None:
        edges, size = self.graph.edges, self.options.batch_size

        def loss(_: Ints) -> Tensor:
            h = self.convolved(self.graph.drawn(None, self.options.layers, self.rng))
            drawn = self.rng.integers(len(edges.kind), size=size)
            a, b, other = (
                take(h, x)
                for x in (
                    edges.receiver[drawn],
                    edges.sender[drawn],
                    self.rng.integers(len(h), size=size),
                )
            )
            return bpr(torch.stack((a * b, (a + b) * other), dim=1).sum(dim=2))

        if steps := self.options.pretraining_steps:
            train(
                "links",
                self,
                loss,
                steps,
                {"epochs": 1, "batch_size": 1, "learning_rate": self.options.learning_rate},
            )

    def batches(self, queries: Queries, size: int) -> Iterable[Ints]:
        slots = two_hour_slot(request_times(queries)[1])
        batches = [
            batch
            for slot in range(SLOTS)
            for batch in cut(self.rng.permutation(np.flatnonzero(slots == slot)), size)
        ]
        return [batches[index] for index in self.rng.permutation(len(batches))]

    def settle(self) -> None:
        by_slot = (self.vectors([edges] * self.options.layers) for edges in self.graph.heaviest)
        self.served_users.weight, self.served_places.weight = (
            torch.cat(side, dim=1) for side in zip(*by_slot, strict=True)
        )

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        slots = two_hour_slot(request_times(queries)[1])
        if self.training:
            users, places = self.vectors(self.graph.drawn(slots[0], self.options.layers, self.rng))
            return against(take(users, queries.user), places, candidates)
        users = self.served_users(queries.user).unflatten(1, (SLOTS, -1))
        places = self.served_places.weight.unflatten(1, (SLOTS, -1))
        scores = users.new_empty(len(queries), len(places))
        for slot in np.unique(slots).tolist():
            own = np.flatnonzero(slots == slot)
            scores[own] = users[own, slot] @ places[:, slot].T
        return scores


class STGCN(BaselineModel):
    """A convolution over users, places and map cells, with visits weighed by the time of day.

    Han and colleagues, ICDM 2020, following the authors' code; the paper was not read. Departures:
    the slot is the request's, or else the latest check-in's; slots are compared round the clock;
    serving takes each node's five heaviest edges; vectors start at random; a check-in is linked to
    at most 50 that follow it; an unknown user is scored by popularity. By default there is one
    layer, not two, with 100 steps of pre-training and 20 negatives.
    """

    needs, uses_request_time = ("coordinates",), True
    options_type, network_type = STGCNOptions, STGCNNetwork
    search_space: ClassVar[SearchSpace] = {
        **LEARNING_RATES,
        **SAMPLERS,
        "dim": [32, 64, 128],
        "layers": [1, 2],
        "pretraining_steps": [0, 100],
    }
