"""GRU4Rec."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Ints
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Baseline, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    Hidden,
    Window,
)
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.recurrent import Recurrent
from nextpoi.models.layers.rows import Table, take
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import Windows, anchored


class GRUOptions(BaselineOptions):
    dim: Dim = 100
    hidden: Hidden = 100
    window: Window = 50
    dropout: Dropout = 0.6
    weight_decay: WeightDecay = 1e-5


class GRUNetwork(Baseline):
    def __init__(self, sizes: Sizes, options: GRUOptions) -> None:
        super().__init__(sizes, options)
        self.places = Table(sizes.pois, options.dim, "places")
        self.gru = Recurrent("gru", options.dim, options.hidden)
        self.output = nn.Linear(options.hidden, options.dim)

    def reach(self, queries: Queries) -> Ints:
        return anchored(queries.lengths, self.options.window)

    def wanted(self, queries: Queries) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        states = self.gru(self.drop(self.places(steps.poi)), steps.chains)
        return self.output(self.drop(take(states, steps.last)))

    def scores(self, queries: Queries) -> Tensor:
        return self.wanted(queries) @ self.places.weight.T

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        return self.softmax(self.wanted(queries), self.places.weight, targets, dtype)


class GRU(BaselineModel):
    """A gated recurrent network over the latest places.

    Hidasi, Karatzoglou, Baltrunas and Tikk, ICLR 2016, from memory of the paper. Departures: the
    loss is cross-entropy over all places, where the paper's is pairwise within a batch; places are
    scored against their input embeddings, which validates better than a table of their own.
    """

    options_type, network_type = GRUOptions, GRUNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [50, 100, 200],
        "hidden": [50, 100, 200],
    }
