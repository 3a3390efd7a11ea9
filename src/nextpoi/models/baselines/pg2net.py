"""PG2Net."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextpoi.data.arrays import Ints, changes, cross_counts
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.graphs import transitions
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Classifier, Pretrain, Sizes
from nextpoi.models.baselines.shared.node2vec import node2vec
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    Weight,
    Width,
    Window,
)
from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.recurrent import Chains, Recurrent
from nextpoi.models.layers.rows import Head, Table, like, take
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import (
    Windows,
    past_and_today,
    slot_of,
    slot_similarity,
)

_SLOT_DIM, _USER_DIM = 10, 40


class PG2NetOptions(BaselineOptions):
    dim: Dim = 128
    category_dim: Width = 32
    """Width of the categories' embeddings."""
    hidden: Width = 48
    """Width of each direction's state over the past. The latest day's is twice that."""
    window: Window = 30
    """Reads the latest day, and from half to all this many check-ins before it."""
    auxiliary_weight: Weight = 0.05
    """Of the loss that predicts the target's embedding."""
    pairs_per_node: int = Field(default=400, ge=1, le=100_000)
    """How long node2vec trains."""
    dropout: Dropout = 0.5
    weight_decay: WeightDecay = 1e-5


class PG2NetNetwork(Classifier):
    similarity: Tensor
    category_counts: Tensor

    def __init__(self, sizes: Sizes, options: PG2NetOptions) -> None:
        super().__init__(sizes, options)
        inputs, width = options.dim + _SLOT_DIM + options.category_dim, 2 * options.hidden
        self.places = Table(sizes.pois, options.dim, "places", trained=False)
        self.categories = Table(sizes.categories, options.category_dim, trained=False)
        self.slots, self.users = Table(48, _SLOT_DIM), Table(sizes.users, _USER_DIM, "users")
        self.onwards, self.backwards = (Recurrent("lstm", inputs, options.hidden) for _ in range(2))
        self.today_lstm = Recurrent("lstm", inputs, width)
        self.from_user = nn.Linear(_USER_DIM, width)
        self.head, self.to_embedding = (
            Head(sizes.pois, 3 * width),
            nn.Linear(3 * width, options.dim),
        )
        self.register_buffer("similarity", torch.zeros(48, 48))
        # Slots by categories, with a last column for an unknown one.
        self.register_buffer("category_counts", torch.zeros(48, sizes.categories + 1))

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        poi, size = log.checkins.poi, self.sizes.categories
        category = log.places.category.codes[poi]
        counts = cross_counts(slot_of(log.checkins.local_time), category % (size + 1), 48, size + 1)
        counts[:, size] = 0
        self.similarity = like(slot_similarity(log), self.similarity)
        self.category_counts = like(counts, self.category_counts)
        self.graphs = transitions(log, poi, self.sizes.pois), transitions(log, category, size)

    def pretrain(self, train: Pretrain) -> None:
        for table, graph in zip((self.places, self.categories), self.graphs, strict=True):
            table.weight = node2vec(
                graph, table.weight, self.options.pairs_per_node, self.rng, train
            )

    def reach(self, queries: Queries) -> Ints:
        return past_and_today(queries, self.options.window)

    def inputs(self, steps: Windows) -> Tensor:
        parts = (
            self.places(steps.poi),
            self.slots(slot_of(steps.local_time)),
            self.categories(steps.category),
        )
        return self.drop(torch.cat(parts, dim=1))

    def group_weights(self, steps: Windows, pairs: Pairs) -> Tensor:
        """The sum of three fixed softmaxes: by distance, by time slot and by category."""
        slot, unknown = slot_of(steps.local_time), self.sizes.categories
        now, category = slot[steps.last[pairs.owner]], steps.category[pairs.columns]
        category = np.minimum(category, unknown) % (unknown + 1)
        logits = (
            like(1 / np.maximum(steps.km_from_last(pairs), 1), self.similarity),
            take(self.similarity.flatten(), 48 * now + slot[pairs.columns]),
            take(self.category_counts.flatten(), (unknown + 1) * now + category).log1p(),
        )
        return torch.stack([pairs.softmax(logit) for logit in logits]).sum(dim=0)

    def past_states(self, steps: Windows, past: Pairs) -> tuple[Pairs, Tensor]:
        """Both directions' states. The backward one is run once for each distinct past."""
        opens = changes(steps.first, past.lengths)
        distinct = Pairs.spans(steps.first[opens], past.lengths[opens])
        x, own = self.inputs(steps), np.arange(len(distinct.columns))
        from_end = distinct.starts[distinct.owner + 1] - 1 - own
        mirror = distinct.starts[distinct.owner] + from_end
        chains = Chains(np.where(own > distinct.starts[distinct.owner], own - 1, -1))
        backward = take(self.backwards(x, chains, distinct.columns[mirror]), mirror)
        forward = take(self.onwards(x, steps.chains), distinct.columns)
        rows = Pairs.spans(distinct.starts[np.cumsum(opens) - 1], past.lengths)
        return rows, torch.cat((forward, backward), dim=1)

    def features(self, queries: Queries) -> Tensor:
        steps, today = (
            Windows(queries, self.reach(queries)),
            Windows(queries, queries.day_lengths()),
        )
        past, user = (
            Pairs.spans(steps.first, steps.reach - today.reach),
            self.from_user(self.users(queries.user)),
        )
        rows, states = self.past_states(steps, past)
        long = rows.sums(self.group_weights(steps, past), states)
        current = self.today_lstm(self.inputs(today), today.chains)
        short = today.read.sums(self.group_weights(today, today.read), current)
        return self.drop(torch.cat((short + user, long, rows.attend(user, states)), dim=1))

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        features = self.features(queries)
        error = (self.to_embedding(features) - self.places(targets)).square().sum(dim=1).mean()
        return (
            self.head.loss(features, targets, dtype, self.softmax)
            + self.options.auxiliary_weight * error
        )


class PG2Net(BaselineModel):
    """Personal attention and the crowd's habits of distance, time and category, over LSTM states.

    Li, Wang, Xia, Zhai, Zhu and Xu, arXiv, 2021; the list of authors is from memory. Departures:
    later steps get no weight, where the authors' code gives some to states that have read the
    target; counts are of training data, under a logarithm; distances are floored at 1 km; the
    past is a window of check-ins; node2vec trains on a sample of its pairs; the auxiliary weight
    is constant; a day is at most 64 check-ins.
    """

    needs = ("coordinates", "categories")
    options_type, network_type = PG2NetOptions, PG2NetNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [64, 128, 256],
        "hidden": [48, 96],
        "auxiliary_weight": Between(0.005, 0.5, log=True),
    }
