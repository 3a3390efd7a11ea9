"""Flashback."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.clock import DAY
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Classifier, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    History,
    Weight,
)
from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.recurrent import CellKind, Recurrent
from nextpoi.models.layers.rows import Head, Table, like
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import Windows, anchored


class FlashbackOptions(BaselineOptions):
    dim: Dim = 128
    cell: CellKind = "gru"
    """rnn, gru or lstm."""
    history: History = 20
    """Averages this many latest states, of a network that reads up to twice as many."""
    time_decay: Weight = 0.1
    """For each day."""
    distance_decay: Weight = 0.9
    """For each km."""
    dropout: Dropout = 0.6
    weight_decay: WeightDecay = 1e-5


class FlashbackNetwork(Classifier):
    def __init__(self, sizes: Sizes, options: FlashbackOptions) -> None:
        super().__init__(sizes, options)
        self.places = Table(sizes.pois, options.dim, "places")
        self.users = Table(sizes.users, options.dim, "users")
        self.rnn = Recurrent(options.cell, options.dim, options.dim)
        self.head = Head(sizes.pois, 2 * options.dim)

    def reach(self, queries: Queries) -> Ints:
        return anchored(queries.lengths, 2 * self.options.history)

    def weights(self, steps: Windows) -> tuple[Pairs, Floats]:
        """A state counts if it is recent, from the same time of day, and from close by."""
        length = np.minimum(steps.reach, self.options.history)
        pairs = Pairs.spans(steps.last + 1 - length, length)
        days = (steps.time[steps.last[pairs.owner]] - steps.time[pairs.columns]) / DAY
        decay = self.options.time_decay * days + self.options.distance_decay * steps.km_from_last(
            pairs
        )
        return pairs, (1 + np.cos(2 * np.pi * days)) / 2 * np.exp(-decay) + 1e-10

    def features(self, queries: Queries) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        states = self.rnn(self.places(steps.poi), steps.chains)
        pairs, weights = self.weights(steps)
        flashback = pairs.pool(like(np.log(weights), states), states)
        return self.drop(torch.cat((flashback, self.users(queries.user)), dim=1))


class Flashback(BaselineModel):
    """Recurrent states, averaged by how like the present their time and place are.

    Yang, Fankhauser, Rosso and Cudré-Mauroux, IJCAI 2020. Departures: the average is over the
    latest 20 check-ins, where the authors' code restarts it every 20; there is dropout; the
    default cell is a GRU, where theirs is a plain RNN.
    """

    needs = ("coordinates",)
    options_type, network_type = FlashbackOptions, FlashbackNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [10, 32, 64, 128],
        "cell": ["rnn", "gru", "lstm"],
        "distance_decay": Between(0.1, 9, log=True),
    }
