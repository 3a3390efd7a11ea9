"""PLSPL."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from nextpoi.data.arrays import Ints
from nextpoi.data.clock import hour_of, weekday_of
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Baseline, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    Hidden,
    Width,
    Window,
)
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.recurrent import Recurrent
from nextpoi.models.layers.rows import Table, take
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import Windows, anchored

_HOUR_DIM, _WEEKDAY_DIM = 20, 7


class PLSPLOptions(BaselineOptions):
    dim: Dim = 96
    category_dim: Width = 32
    """Width of the categories' embeddings."""
    user_dim: Width = 50
    """Width of the users' embeddings."""
    hidden: Hidden = 64
    window: Window = 20
    long_window: Window = 200
    """The same, for the long-term part."""
    dropout: Dropout = 0.6
    weight_decay: WeightDecay = 1e-5


class PLSPLNetwork(Baseline):
    def __init__(self, sizes: Sizes, options: PLSPLOptions) -> None:
        super().__init__(sizes, options)
        self.places = Table(sizes.pois, options.dim, "places")
        self.categories = Table(sizes.categories, options.category_dim)
        self.hours, self.weekdays = Table(24, _HOUR_DIM), Table(7, _WEEKDAY_DIM)
        self.users = Table(sizes.users, options.user_dim, "users")
        # As changes from a quarter, which an unknown user therefore gets.
        self.shares = Table(sizes.users, 2, "users", std=0)
        width = options.dim + options.category_dim + _HOUR_DIM + _WEEKDAY_DIM
        self.key = Dense(width, options.user_dim)
        self.place_lstm, self.category_lstm = (
            Recurrent("lstm", dim + options.user_dim + _HOUR_DIM, options.hidden)
            for dim in (options.dim, options.category_dim)
        )
        # The three parts' linear layers side by side, each with its bias.
        self.heads = Table(sizes.pois, 2 * options.hidden + width + 3, "places", std=0.03)

    def reach(self, queries: Queries) -> Ints:
        return anchored(queries.lengths, self.options.window)

    def long_term(self, queries: Queries) -> Tensor:
        steps = Windows(queries, anchored(queries.lengths, self.options.long_window))
        parts = (
            self.places(steps.poi),
            self.categories(steps.category),
            self.hours(hour_of(steps.local_time)),
            self.weekdays(weekday_of(steps.local_time)),
        )
        features = torch.cat(parts, dim=1)
        logits = (self.key(features).relu() * self.users(steps.user)).sum(dim=1)
        return steps.read.pool(take(logits, steps.read.columns), features)

    def features(self, queries: Queries) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        context = self.users(steps.user), self.hours(hour_of(steps.local_time))
        short_terms = (
            take(lstm(self.drop(torch.cat((x, *context), dim=1)), steps.chains), steps.last)
            for lstm, x in (
                (self.place_lstm, self.places(steps.poi)),
                (self.category_lstm, self.categories(steps.category)),
            )
        )
        a, b = (0.25 + self.shares(queries.user)).chunk(2, dim=1)
        parts = zip((a, b, 1 - a - b), (*short_terms, self.long_term(queries)), strict=True)
        return torch.cat(
            [share * F.pad(self.drop(x), (0, 1), value=1) for share, x in parts], dim=1
        )

    def scores(self, queries: Queries) -> Tensor:
        return self.features(queries) @ self.heads.weight.T

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        return self.softmax(self.features(queries), self.heads.weight, targets, dtype)


class PLSPL(BaselineModel):
    """Long-term attention and two short-term LSTMs, mixed in each user's own proportions.

    Wu, Li, Zhao and Qian, IEEE TKDE, 2020. Departures: the long-term part pools the history alone,
    up to its latest 200 check-ins, where the authors' code pools all of training, the target
    included; hours are local; there is dropout.
    """

    needs = ("categories",)
    options_type, network_type = PLSPLOptions, PLSPLNetwork
    search_space: ClassVar[SearchSpace] = {**REGULARISED, "dim": [48, 96, 300], "hidden": [64, 128]}
