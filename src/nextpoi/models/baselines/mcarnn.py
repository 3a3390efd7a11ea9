"""MCARNN."""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Ints
from nextpoi.data.clock import hour_of, weekday_of
from nextpoi.data.geometry import neighbours_km
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Classifier, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    Hidden,
    Weight,
    Window,
)
from nextpoi.models.baselines.shared.sampling import against, bce, with_others
from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.recurrent import Recurrent, State
from nextpoi.models.layers.rows import Head, Table, like, take
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import Windows, anchored, request_times

_TIME_DIM = 16
_GRAPH_NEGATIVES = 5
_MOST_NEIGHBOURS = 200


class MCARNNOptions(BaselineOptions):
    dim: Dim = 64
    hidden: Hidden = 64
    window: Window = 20
    graph_weight: Weight = 0.1
    """Of the loss that pulls a place towards its category and its neighbours within 1 km."""
    dropout: Dropout = 0.6
    weight_decay: WeightDecay = 1e-5


class ContextCell(nn.Module):
    """Mixes a proposal from the sequence with one from the time of week, by the gap's length."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.sequential = Dense(inputs, hidden)
        self.timely, self.gate = (Dense(inputs + 2 * _TIME_DIM, hidden) for _ in range(2))
        self.carry = nn.Linear(hidden, 2 * hidden, bias=False)
        self.log_hours = nn.Parameter(torch.tensor(math.log(6)))

    def forward(self, x: Tensor, when: Tensor, steps: Windows) -> Tensor:
        hidden, both = self.carry.in_features, torch.cat((x, when), dim=1)
        fading = (-like(steps.gap_hours, x)[:, None] / self.log_hours.exp()).clamp(min=-60).exp()

        def cell(inputs: Tensor, state: State) -> State:
            given, timely, fade = inputs.split([2 * hidden, hidden, 1], dim=1)
            sequential, gate = (given + self.carry(state[0])).chunk(2, dim=1)
            return (timely.lerp(sequential.contiguous().tanh(), fade * gate.sigmoid()),)

        inputs = torch.cat(
            (self.sequential(x), self.gate(both), self.timely(both).tanh(), fading), dim=1
        )
        return steps.chains.unroll(cell, inputs, (x.new_zeros(hidden),))


class MCARNNNetwork(Classifier):
    def __init__(self, sizes: Sizes, options: MCARNNOptions) -> None:
        super().__init__(sizes, options)
        dim, hidden = options.dim, options.hidden
        self.places, self.users = Table(sizes.pois, dim, "places"), Table(sizes.users, dim, "users")
        self.categories = Table(sizes.categories, dim)
        self.hours, self.weekdays = Table(24, _TIME_DIM), Table(7, _TIME_DIM)
        self.shared = ContextCell(2 * dim, hidden)
        self.place_gru, self.category_gru = (
            Recurrent("gru", dim + hidden, hidden) for _ in range(2)
        )
        self.head = Head(sizes.pois, hidden + dim + 2 * _TIME_DIM)
        self.category_head = Head(sizes.categories, hidden + dim + 2 * _TIME_DIM, of=None)

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        place, other = neighbours_km(log.places.points, 1.0, _MOST_NEIGHBOURS)[0].tocoo().coords
        codes = log.places.category.codes
        self.links = [
            (place[place != other], other[place != other], self.places),
            (np.flatnonzero(codes >= 0), codes[codes >= 0], self.categories),
        ]

    def reach(self, queries: Queries) -> Ints:
        return anchored(queries.lengths, self.options.window)

    def when(self, local_time: Ints) -> Tensor:
        return torch.cat(
            (self.hours(hour_of(local_time)), self.weekdays(weekday_of(local_time))), dim=1
        )

    def task_features(self, queries: Queries, tasks: int = 2) -> list[Tensor]:
        """For the place and then for the category."""
        steps = Windows(queries, self.reach(queries))
        own = self.drop(self.places(steps.poi)), self.drop(self.categories(steps.category))
        shared = self.shared(torch.cat(own, dim=1), self.when(steps.local_time), steps)
        request = self.users(queries.user), self.when(request_times(queries)[1])
        states = (
            gru(torch.cat((x, shared), dim=1), steps.chains)
            for gru, x in zip((self.place_gru, self.category_gru), own[:tasks], strict=False)
        )
        return [self.drop(torch.cat((take(h, steps.last), *request), dim=1)) for h in states]

    def features(self, queries: Queries) -> Tensor:
        return self.task_features(queries, tasks=1)[0]

    def graph_loss(self, samples: int) -> Tensor | int:
        losses = []
        for place, other, table in (link for link in self.links if len(link[0])):
            drawn = self.rng.integers(len(place), size=samples)
            candidates = with_others(other[drawn], len(table.weight), _GRAPH_NEGATIVES, self.rng)
            losses.append(bce(against(self.places(place[drawn]), table.weight, candidates)))
        return sum(losses)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        for_place, for_category = self.task_features(queries)
        return (
            self.head.loss(for_place, targets, dtype, self.softmax)
            + self.category_head.loss(for_category, queries.places.category.codes[targets], dtype)
            + self.options.graph_weight * self.graph_loss(len(targets))
        )


class MCARNN(BaselineModel):
    """A shared cell that weighs sequence against time of week, with a GRU for each of two tasks.

    Liao, Liu, Zhong, Li and Wang, IJCAI 2018. A reconstruction: the design is the paper's, but the
    equations and all numbers are ours, as no code was found. The paper takes the next check-in's
    time as known; here it is known only when time is given. A place has at most 200 neighbours.
    """

    needs, uses_request_time = ("coordinates", "categories"), True
    options_type, network_type = MCARNNOptions, MCARNNNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [32, 64, 100],
        "hidden": [64, 128],
        "graph_weight": Between(0.01, 1, log=True),
    }
