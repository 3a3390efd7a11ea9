"""FPMC."""

from typing import ClassVar

import torch
from torch import Tensor

from nextpoi.data.arrays import Ints
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Sizes
from nextpoi.models.baselines.shared.options import (
    L2,
    LEARNING_RATES,
    SAMPLERS,
    Dim,
    SampledOptions,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against, bpr, squared_norms
from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.layers.rows import Table
from nextpoi.models.training_options import BatchSize


class FPMCOptions(SampledOptions):
    dim: Dim = 128
    l2: L2 = 3e-2
    batch_size: BatchSize = 2048


class FPMCNetwork(Sampled):
    def __init__(self, sizes: Sizes, options: FPMCOptions) -> None:
        super().__init__(sizes, options)
        self.users = Table(sizes.users, options.dim, "users")
        self.as_last = Table(sizes.pois, options.dim, "places")
        # A candidate's vector for users, and beside it the one for last places.
        self.as_next = Table(sizes.pois, 2 * options.dim, "places")

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        both = torch.cat((self.users(queries.user), self.as_last(queries.last_poi())), dim=1)
        return against(both, self.as_next.weight, candidates)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        candidates = self.candidates(queries, targets)
        norms = (
            squared_norms(self.users.weight, queries.user)
            + squared_norms(self.as_last.weight, queries.last_poi())
            + squared_norms(self.as_next.weight, candidates)
        )
        return bpr(self.scores(queries, candidates)) + self.options.l2 / 2 * norms


class FPMC(BaselineModel):
    """A user's taste plus a factorised chain from the last place.

    Rendle, Freudenthaler and Schmidt-Thieme, WWW 2010, from memory of the paper. Departures: a
    basket is one check-in, and the term for user and last place, which ranks nothing, is left out.
    """

    options_type, network_type = FPMCOptions, FPMCNetwork
    search_space: ClassVar[SearchSpace] = {
        **LEARNING_RATES,
        **SAMPLERS,
        "dim": [32, 64, 128],
        "l2": Between(1e-5, 1e-1, log=True),
    }
