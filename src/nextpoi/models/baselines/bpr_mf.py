"""BPR-MF."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from nextpoi.data.arrays import Ints
from nextpoi.data.log import Log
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
from nextpoi.models.layers.rows import Table, take
from nextpoi.models.training_options import BatchSize


class BPRMFOptions(SampledOptions):
    dim: Dim = 128
    l2: L2 = 1e-2
    batch_size: BatchSize = 2048


class BPRMFNetwork(Sampled):
    needs_known_user = True

    def __init__(self, sizes: Sizes, options: BPRMFOptions) -> None:
        super().__init__(sizes, options)
        self.users = Table(sizes.users, options.dim, "users")
        self.places = Table(sizes.pois, options.dim, "places")

    def samples(self, log: Log, targets: Ints) -> Ints:
        return np.arange(len(log))

    def vectors(self) -> tuple[Tensor, Tensor]:
        return self.users.weight, self.places.weight

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        users, places = self.vectors()
        return against(take(users, queries.user), places, candidates)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        candidates = self.candidates(queries, targets)
        norms = squared_norms(self.users.weight, queries.user) + squared_norms(
            self.places.weight, candidates
        )
        return bpr(self.scores(queries, candidates)) + self.options.l2 / 2 * norms


class BPRMF(BaselineModel):
    """The dot product of a user's vector and a place's, trained on pairs.

    Rendle, Freudenthaler, Gantner and Schmidt-Thieme, UAI 2009, from memory of the paper.
    Departures: every check-in is a pair, so a place counts as often as it was visited; visited
    places can be negatives, and are ranked; an unknown user is scored by popularity.
    """

    name = "bpr-mf"
    options_type, network_type = BPRMFOptions, BPRMFNetwork
    search_space: ClassVar[SearchSpace] = {
        **LEARNING_RATES,
        **SAMPLERS,
        "dim": [32, 64, 128],
        "l2": Between(1e-5, 1e-1, log=True),
    }
