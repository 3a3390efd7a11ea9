"""SGRec."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, ranges, starts_of
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.graphs import HistoryGraphs, transitions
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Classifier, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    History,
    Layers,
    Weight,
)
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import Head, Table, add_rows, take
from nextpoi.models.training_options import LearningRate, WeightDecay

_MOST_DRAWN = 20


class SGRecOptions(BaselineOptions):
    dim: Dim = 64
    layers: Layers = 2
    history: History = 20
    neighbour_share: float = Field(default=0.2, ge=0, le=1)
    """Of the places that ever precede a place, the share that joins its graph in training."""
    category_weight: Weight = 0.2
    """Of the loss on the next category."""
    write_back: bool = False
    """Between epochs, set each embedding to the mean of the graph's outputs for it."""
    dropout: Dropout = 0.6
    learning_rate: LearningRate = 5e-3
    weight_decay: WeightDecay = 1e-5


def _category_pairs(log: Log) -> Ints:
    size = len(log.places.category.vocabulary)
    before, after = (
        transitions(log, log.places.category.codes[log.checkins.poi], size).tocoo().coords
    )
    return np.sort(before.astype(np.int64) * size + after)


class Links(NamedTuple):
    """The distinct edges of a batch's graphs, and which of them enter each of its nodes."""

    sender: Ints
    relation: Ints
    entering: Pairs


class CategoryAttention(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.mlp_sender, self.mlp_relation = (
            Dense(2 * dim, dim),
            Dense(dim, dim, bias=False),
        )
        self.mlp_out = Dense(dim, 2 * dim, bias=False)
        self.as_key, self.as_query, self.message = (
            Dense(2 * dim, 2 * dim, bias=False) for _ in range(3)
        )
        self.logit = nn.Linear(4 * dim, 1)
        nn.init.eye_(self.message.weight)

    def forward(self, x: Tensor, relations: Tensor, links: Links) -> Tensor:
        """`x` holds the graphs' nodes, and then drawn places, which have only their own loop."""
        # Only one number is read from a key or a query, so the maps are folded into that reading.
        of_query, of_key = self.logit.weight[0].chunk(2)
        of_query, of_key = of_query @ self.as_query.weight, of_key @ self.as_key.weight
        hidden = take(self.mlp_sender(x), links.sender) + take(
            self.mlp_relation(relations), links.relation
        )
        keys = take(x @ of_key, links.sender) + hidden.relu() @ (of_key @ self.mlp_out.weight)
        edges = links.entering
        logits = take(x @ of_query, edges.owner) + take(keys, edges.columns) + self.logit.bias
        pooled = edges.onto(links.sender[edges.columns]).pool(F.leaky_relu(logits), x)
        return self.message(torch.cat((pooled, x[len(edges) :])))


class SGRecNetwork(Classifier):
    pair_keys: Tensor
    outputs: Tensor

    def __init__(self, sizes: Sizes, options: SGRecOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.places, self.users = (
            Table(sizes.pois, dim, "places", std=0.3),
            Table(sizes.users, dim, "users"),
        )
        self.categories = Table(sizes.categories, dim, std=0.3)
        self.relations = Table(sizes.category_pairs + 1, dim)  # the last: loops and unseen pairs
        self.layers = nn.ModuleList(CategoryAttention(dim) for _ in range(options.layers))
        self.positions = Table(options.history, 2 * dim)
        self.from_last, self.from_step, self.from_position = (
            Dense(2 * dim, 2 * dim, bias=False) for _ in range(3)
        )
        self.step_logit = nn.Linear(2 * dim, 1, bias=False)
        self.head, self.category_head = (
            Head(sizes.pois, 3 * dim),
            Head(sizes.categories, 2 * dim, of=None),
        )
        self.register_buffer("pair_keys", torch.zeros(sizes.category_pairs, dtype=torch.int64))

    @classmethod
    def sizes_of(cls, log: Log) -> Sizes:
        return super().sizes_of(log)._replace(category_pairs=len(_category_pairs(log)))

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        self.pair_keys = torch.from_numpy(_category_pairs(log))
        self.category = log.places.category.codes
        before = csr_array(transitions(log, log.checkins.poi, self.sizes.pois).T)
        self.preceding = Pairs(before.indptr, before.indices)
        rows = self.sizes.pois * self.options.write_back
        self.register_buffer("outputs", torch.zeros(rows, 2 * self.options.dim + 1))
        self.draw()

    def draw(self) -> None:
        known = self.preceding
        wanted = np.minimum(
            np.ceil(known.lengths * self.options.neighbour_share), _MOST_DRAWN
        ).astype(np.int64)
        shuffled = np.argsort(known.owner + self.rng.random(len(known.columns)))
        self.drawn = Pairs(
            starts_of(wanted), known.columns[shuffled[ranges(known.starts[:-1], wanted)]]
        )
        self.drawn_relation = self.relation(
            self.category[self.drawn.columns], self.category[self.drawn.owner]
        )

    def batches(self, queries: Queries, size: int) -> Iterable[Ints]:
        self.draw()
        if self.options.write_back:
            self.write_back(self.outputs)
            self.outputs.zero_()
        return super().batches(queries, size)

    @torch.no_grad()
    def write_back(self, outputs: Tensor) -> None:
        """`outputs` holds each place's sum of them, and then their number."""
        of_places, of_categories, counts = outputs.split(self.options.dim, dim=1)
        counts, labelled = counts[:, :1], np.flatnonzero(self.category >= 0)
        by_category = (
            add_rows(x[labelled], self.category[labelled], self.sizes.categories)
            for x in (of_categories, counts)
        )
        for table, (sums, count) in (
            (self.places, (of_places, counts)),
            (self.categories, by_category),
        ):
            table.weight.copy_(torch.where(count > 0, sums / count, table.weight))

    def relation(self, before: Ints, after: Ints) -> Ints:
        size, known = self.sizes.categories, np.append(self.pair_keys.cpu().numpy(), -1)
        keys = before.astype(np.int64) * size + after
        found = known[:-1].searchsorted(keys)
        is_seen = (known[found] == keys) & (np.minimum(before, after) >= 0) & (after < size)
        return np.where(is_seen, found, len(known) - 1)

    def links(self, graphs: HistoryGraphs, category: Ints) -> Links:
        nodes = np.arange(len(graphs))
        moves = (graphs.destination * len(nodes) + graphs.source)[
            graphs.source != graphs.destination
        ]
        receiver, sender = np.divmod(np.unique(moves), len(nodes))
        relation = np.append(
            self.relation(category[sender], category[receiver]),
            np.full(len(nodes), self.sizes.category_pairs),
        )
        receiver, sender = np.append(receiver, nodes), np.append(sender, nodes)
        edge = np.arange(len(sender))
        if self.training:
            drawn = Pairs.spans(self.drawn.starts[graphs.poi], self.drawn.lengths[graphs.poi])
            receiver, edge = (
                np.append(receiver, drawn.owner),
                np.append(edge, len(edge) + drawn.columns),
            )
            sender = np.append(sender, len(nodes) + self.drawn.columns)
            relation = np.append(relation, self.drawn_relation)
        return Links(sender, relation, Pairs.grouped(receiver, edge, len(nodes))[0])

    def encoded(self, queries: Queries, graphs: HistoryGraphs) -> Tensor:
        poi = np.append(graphs.poi, np.arange(self.sizes.pois if self.training else 0))
        category = queries.places.category.codes[poi]
        x, links = (
            torch.cat((self.places(poi), self.categories(category)), dim=1),
            self.links(graphs, category),
        )
        for layer in self.layers:
            x = layer(x, self.relations.weight, links)
        x = x[: len(graphs)]
        if self.training and self.options.write_back:
            sums = add_rows(F.pad(x.detach(), (0, 1), value=1), graphs.poi, self.sizes.pois)
            self.outputs += sums
        return x

    def task_features(self, queries: Queries) -> tuple[Tensor, Tensor]:
        """For the place and for the category."""
        graphs = HistoryGraphs(queries, self.options.history)
        steps, nodes = graphs.steps, self.encoded(queries, graphs)
        last, user = take(nodes, graphs.node[steps.last]), self.users(queries.user)
        mixed = (
            take(self.from_last(last), steps.window)
            + take(self.from_step(nodes), graphs.node)
            + take(
                self.from_position(self.positions.weight),
                steps.reach[steps.window] - 1 - steps.position,
            )
        )
        summary = steps.read.onto(graphs.node).pool(self.step_logit(mixed.tanh())[:, 0], nodes)
        for_place, for_category = last * summary, last[:, self.options.dim :]
        return self.drop(torch.cat((for_place, user), dim=1)), torch.cat(
            (for_category, user), dim=1
        )

    def features(self, queries: Queries) -> Tensor:
        return self.task_features(queries)[0]

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        for_place, for_category = self.task_features(queries)
        on_category = self.category_head.loss(for_category, self.category[targets], dtype)
        return (
            self.head.loss(for_place, targets, dtype, self.softmax)
            + self.options.category_weight * on_category
        )


class SGRec(BaselineModel):
    """Category-aware attention over a graph of the latest moves, widened by other people's.

    Li, Chen, Luo, Yin and Huang, IJCAI 2021, from memory of the paper and two summaries of it; no
    code was found. Departures: each history has its own graph; neighbours come from training
    data, at most 20 a place, each as a node of its own, and serving draws none; writing back
    to the embeddings is off by default; there is dropout.
    """

    needs = ("categories",)
    bytes_per_sample = 350_000
    options_type, network_type = SGRecOptions, SGRecNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [32, 48, 120],
        "layers": [1, 2, 3],
        "neighbour_share": [0.0, 0.05, 0.2],
    }
