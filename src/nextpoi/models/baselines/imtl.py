"""iMTL."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.clock import hour_of
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    Dim,
    Dropout,
    Layers,
    Negatives,
    SampledOptions,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against, bpr, with_others
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.recurrent import Recurrent
from nextpoi.models.layers.rows import Table, take
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import Windows

_KM_BINS = 100


class IMTLOptions(SampledOptions):
    dim: Dim = 120
    layers: Layers = 1
    negatives: Negatives = 100
    dropout: Dropout = 0.4
    weight_decay: WeightDecay = 1e-6


def _bins(km: Floats) -> Ints:
    return np.minimum(np.ceil(km), _KM_BINS - 1).astype(np.int64)


class IMTLNetwork(Sampled):
    def __init__(self, sizes: Sizes, options: IMTLOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.places, self.categories = (
            Table(sizes.pois, dim, "places"),
            Table(sizes.categories, dim),
        )
        self.hours, self.kms = Table(24, dim), Table(_KM_BINS, dim)
        self.from_place, self.from_category, self.from_hour, self.from_km, self.to_category = (
            Dense(dim, dim, bias=False) for _ in range(5)
        )
        self.activity, self.location = (
            nn.ModuleList(Recurrent("lstm", dim, dim) for _ in range(options.layers))
            for _ in range(2)
        )
        self.to_place = Dense(2 * dim, dim, bias=False)

    def reach(self, queries: Queries) -> Ints:
        return queries.day_lengths()

    def encoded(self, layers: nn.ModuleList, x: Tensor, steps: Windows) -> Tensor:
        for lstm in layers:
            x = lstm(self.drop(x), steps.chains)
        return self.drop(take(x, steps.last))

    def activity_state(self, steps: Windows) -> Tensor:
        x = self.from_category(self.categories(steps.category))
        x = x + take(self.from_hour(self.hours.weight), hour_of(steps.local_time))
        return self.encoded(self.activity, x, steps)

    def category_scores(self, activity: Tensor, candidates: Ints | None = None) -> Tensor:
        return against(
            self.to_category(activity), self.from_category(self.categories.weight), candidates
        )

    def place_scores(
        self, queries: Queries, steps: Windows, activity: Tensor, candidates: Ints | None
    ) -> Tensor:
        kms = self.from_km(self.kms.weight)
        x = self.from_place(self.places(steps.poi)) + take(kms, _bins(steps.hop_km))
        q = self.to_place(torch.cat((self.encoded(self.location, x, steps), activity), dim=1))
        km = steps.km_to(steps.last, self.sizes.pois, candidates)
        by_km = take((q @ kms.T).flatten(), _bins(km) + _KM_BINS * np.arange(len(q))[:, None])
        return against(q @ self.from_place.weight, self.places.weight, candidates) + by_km

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        return self.place_scores(queries, steps, self.activity_state(steps), candidates)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        activity = self.activity_state(steps)
        loss = 0.3 * bpr(
            self.place_scores(queries, steps, activity, self.candidates(queries, targets))
        )
        category = queries.places.category.codes[targets]
        if len(labelled := np.flatnonzero(category >= 0)):
            candidates = with_others(
                category[labelled], self.sizes.categories, self.options.negatives, self.rng
            )
            loss = loss + 0.4 * bpr(self.category_scores(take(activity, labelled), candidates))
        return loss


class IMTL(BaselineModel):
    """One LSTM over the day's activities and one over its places, the first feeding the second.

    Zhang, Sun, Zhang, Lei, Li, Wu, Kloeden and Klanner, IJCAI 2020. Departures: each candidate's
    distance is from the latest check-in, where the authors' code measures negatives' from the
    target; logs mark no collective places, such as malls, so that input and its task are left out;
    a day is at most 64 check-ins; by default each LSTM has one layer, not three.
    """

    needs = ("coordinates", "categories")
    options_type, network_type = IMTLOptions, IMTLNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [60, 120],
        "layers": [1, 2, 3],
        "negatives": [5, 20, 100],
    }
