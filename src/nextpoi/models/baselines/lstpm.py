"""LSTPM."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, changes
from nextpoi.data.clock import DAY
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Classifier, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    Window,
)
from nextpoi.models.contract import SearchSpace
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


class LSTPMOptions(BaselineOptions):
    dim: Dim = 96
    window: Window = 50
    """Reads the latest day, and from half to all this many check-ins before it."""
    dropout: Dropout = 0.6
    weight_decay: WeightDecay = 1e-5


def nearest_earlier(today: Windows) -> Ints:
    """For each step, the closest one before it and the latest of those on a tie; or else -1."""
    pairs = today.earlier
    km = today.km_between(pairs.owner, pairs.columns)
    km[pairs.owner == pairs.columns] = np.inf
    nearest = pairs.columns[np.lexsort((-pairs.columns, km, pairs.owner))[pairs.starts[:-1]]]
    return np.where(today.position > 0, nearest, -1)


class LSTPMNetwork(Classifier):
    similarity: Tensor

    def __init__(self, sizes: Sizes, options: LSTPMOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.places = Table(sizes.pois, dim, "places")
        self.past_lstm, self.today_lstm, self.dilated_lstm = (
            Recurrent("lstm", dim, dim) for _ in range(3)
        )
        self.non_local = nn.Linear(dim, dim)
        self.head = Head(sizes.pois, 2 * dim)
        self.register_buffer("similarity", torch.zeros(48, 48))

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        self.similarity = like(slot_similarity(log), self.similarity)

    def reach(self, queries: Queries) -> Ints:
        return past_and_today(queries, self.options.window)

    def short_term(self, today: Windows) -> tuple[Tensor, Tensor]:
        """Every step's plain state, and its geo-dilated one."""
        x = self.drop(self.places(today.poi))
        return self.today_lstm(x, today.chains), self.dilated_lstm(
            x, Chains(nearest_earlier(today))
        )

    def long_term(self, queries: Queries, today: Windows, states: Tensor) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        past = Pairs.spans(steps.first, steps.reach - today.reach)
        opens = np.flatnonzero(changes(past.owner, steps.local_time[past.columns] // DAY))
        in_day = Pairs(np.append(opens, len(past.columns)), past.columns)
        of_query = Pairs(opens.searchsorted(past.starts), np.arange(len(opens)))

        slot = slot_of(steps.local_time)
        alike = take(
            self.similarity.flatten(), 48 * slot[steps.last[past.owner]] + slot[past.columns]
        )
        days = in_day.pool(alike, self.past_lstm(self.drop(self.places(steps.poi)), steps.chains))
        summary = F.selu(self.non_local(of_query.attend(today.read.means(states), days)))
        km = np.bincount(in_day.owner, np.maximum(steps.km_from_last(past), 1)) / in_day.lengths
        logits = of_query.dots((summary + take(states, today.last)) / 2, days) / like(km, days)
        return of_query.pool(logits, days)

    def features(self, queries: Queries) -> Tensor:
        today = Windows(queries, queries.day_lengths())
        states, dilated = self.short_term(today)
        short = (F.selu(take(states, today.last)) + F.selu(take(dilated, today.last))) / 2
        return self.drop(torch.cat((F.selu(self.long_term(queries, today, states)), short), dim=1))


class LSTPM(BaselineModel):
    """Past days weighed by time and distance, and an LSTM that continues from the nearest place.

    Sun, Qian, Chen, Liang, Nguyen and Yin, AAAI 2020, following the authors' code. Departures:
    the day's mean state stops at the latest check-in, where that code includes the targets; slots
    are compared on training data only; the past is a window of check-ins, and the day at most
    64; there is dropout.
    """

    needs = ("coordinates",)
    options_type, network_type = LSTPMOptions, LSTPMNetwork
    search_space: ClassVar[SearchSpace] = {**REGULARISED, "dim": [48, 96, 192], "window": [50, 100]}
