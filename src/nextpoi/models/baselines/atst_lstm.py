"""ATST-LSTM."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextpoi.data.arrays import Ints
from nextpoi.data.clock import HOUR
from nextpoi.data.kernels import kernel
from nextpoi.data.queries import LONGEST_DAY, Queries, Spans
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    Dim,
    Dropout,
    Negatives,
    SampledOptions,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.recurrent import Recurrent
from nextpoi.models.layers.rows import Table, like
from nextpoi.models.training_options import WeightDecay
from nextpoi.models.windows import Windows


class ATSTLSTMOptions(SampledOptions):
    dim: Dim = 128
    gap_hours: float = Field(default=6, gt=0, le=10_000)
    """A longer gap starts a new trajectory."""
    negatives: Negatives = 100
    dropout: Dropout = 0.2
    weight_decay: WeightDecay = 1e-5


@kernel()
def _trajectory_lengths(spans: Spans, gap: float) -> Ints:
    lengths = np.ones(len(spans.end), np.int64)
    for query, end in enumerate(spans.end):
        for row in range(end - 1, max(spans.start[query], end - LONGEST_DAY), -1):
            if spans.time[row] - spans.time[row - 1] > gap:
                break
            lengths[query] += 1
    return lengths


class ATSTLSTMNetwork(Sampled):
    def __init__(self, sizes: Sizes, options: ATSTLSTMOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.places = Table(sizes.pois, dim, "places")
        self.users, self.user_queries = (Table(sizes.users, dim, "users") for _ in range(2))
        self.from_place, self.from_states, self.from_user = (
            Dense(dim, dim, bias=False) for _ in range(3)
        )
        self.by_km, self.by_hours = (nn.Parameter(0.1 * torch.randn(dim)) for _ in range(2))
        self.lstm = Recurrent("lstm", dim, dim)

    def reach(self, queries: Queries) -> Ints:
        return _trajectory_lengths(queries.spans(), float(self.options.gap_hours * HOUR))

    def states(self, steps: Windows) -> Tensor:
        x = self.from_place(self.places(steps.poi))
        x = x + like(np.log1p(steps.hop_km), x)[:, None] * self.by_km
        x = x + like(np.log1p(steps.gap_hours), x)[:, None] * self.by_hours
        return self.lstm(self.drop(x), steps.chains)

    def attended(self, queries: Queries, steps: Windows) -> Tensor:
        wanted = self.user_queries(queries.user) * self.options.dim**-0.5
        return steps.read.attend(wanted, self.states(steps))

    def preference(self, queries: Queries, steps: Windows) -> Tensor:
        return self.from_states(self.drop(self.attended(queries, steps))) + self.from_user(
            self.drop(self.users(queries.user))
        )

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        q = self.preference(queries, steps)
        km = steps.km_to(steps.last, self.sizes.pois, candidates)
        by_place = against(q @ self.from_place.weight, self.places.weight, candidates)
        return torch.addcmul(by_place, (q @ self.by_km)[:, None], like(km, q).log1p_())


class ATSTLSTM(BaselineModel):
    """An LSTM over a trajectory's places, distances and gaps, under each user's own attention.

    Huang, Ma, Wang and Liu, IEEE Transactions on Services Computing 14(6), 2021. It follows the
    paper, since the authors' code scales the target's distance unlike the negatives'. Departures:
    distances and gaps enter as logarithms; the gap to the target, which ranks nothing, is left out;
    a trajectory is at most 64 check-ins; negatives come from all places.
    """

    name = "atst-lstm"
    needs = ("coordinates",)
    options_type, network_type = ATSTLSTMOptions, ATSTLSTMNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [64, 128, 200],
        "negatives": [20, 100, 500],
    }
