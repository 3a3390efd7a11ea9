"""SAE-NAD."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from nextpoi.data.arrays import Ints, cut
from nextpoi.data.log import Log
from nextpoi.data.places import Places
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Baseline, Sizes
from nextpoi.models.baselines.shared.options import (
    REGULARISED,
    BaselineOptions,
    Dim,
    Dropout,
    Weight,
    Width,
)
from nextpoi.models.baselines.shared.sampling import visit_counts
from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import Head, Table, add_rows, like, take
from nextpoi.models.training_options import LearningRate, Patience, WeightDecay

_VIEWS = 20
_NEIGHBOURS_PER_CHUNK = 1 << 20


class SAENADOptions(BaselineOptions):
    dim: Dim = 200
    bottleneck: Width = 50
    """Width of the middle layer."""
    sharpness: Weight = 60
    """How fast a neighbour's influence falls with the squared gap in degrees."""
    dropout: Dropout = 0.5
    batch_size: int = Field(default=256, ge=1)
    """Users to reconstruct in one step."""
    learning_rate: LearningRate = 3e-3
    weight_decay: WeightDecay = 1e-5
    patience: Patience = 10


class SAENADNetwork(Baseline):
    has_softmax = False

    def __init__(self, sizes: Sizes, options: SAENADOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.places, self.head = Table(sizes.pois, dim, "places", std=0.02), Head(sizes.pois, dim)
        self.views, self.merge = nn.Linear(dim, _VIEWS, bias=False), nn.Linear(_VIEWS, 1)
        self.narrow, self.widen = (
            nn.Linear(dim, options.bottleneck),
            nn.Linear(options.bottleneck, dim),
        )

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        self.counts = visit_counts(log)

    def samples(self, log: Log, targets: Ints) -> Ints:
        return log.starts[:-1]

    def encoded(self, visited: Pairs, rows: Tensor) -> Tensor:
        by_view = take(self.views(rows).tanh(), visited.columns).exp()
        by_view = by_view / take(add_rows(by_view, visited.owner, len(visited)), visited.owner)
        # Merging the views is linear, so it is done to their weights.
        z = (visited.sums(by_view @ self.merge.weight[0], rows) + self.merge.bias).tanh()
        return self.drop(self.widen(self.drop(self.narrow(self.drop(z)).tanh())).tanh())

    def influence(self, rows: Tensor, table: Tensor, pois: Ints, degrees: Tensor) -> Tensor:
        """Of each of these places on every place."""
        with torch.no_grad():
            own = take(degrees.T, pois)
            gaps = (own[:, :1] - degrees[0]).square_()
            closeness = gaps.add_((own[:, 1:] - degrees[1]).square_()).mul_(-self.options.sharpness)
            closeness = torch.threshold_(closeness.nan_to_num_(-9).clamp_(min=-9).exp_(), 0.1, 0)
            closeness[np.arange(len(pois)), pois] = 0
        return (rows.to(table.dtype) @ table.T).to(rows.dtype) * closeness

    def logits(self, visits: csr_array, places: Places, dtype: torch.dtype | None = None) -> Tensor:
        pois, columns = np.unique(visits.indices, return_inverse=True)
        rows, size = self.places(pois), self.sizes.pois
        logits = self.head.logits(self.encoded(Pairs(visits.indptr, columns), rows))
        degrees = like(np.stack((places.lat[:size], places.lon[:size])), rows)
        table = self.head.weight[:, :-1].to(dtype or rows.dtype).contiguous()
        is_visited = csr_array(
            (np.ones(len(columns)), columns, visits.indptr), (visits.shape[0], len(pois))
        )

        def from_neighbours(chunk: Ints, rows: Tensor, table: Tensor) -> Tensor:
            own = is_visited[:, chunk[0] : chunk[-1] + 1]
            influence = self.influence(take(rows, chunk), table, pois[chunk], degrees)
            return Pairs(own.indptr, own.indices).sums(like(own.data, rows), influence)

        # Worked out again for the backward pass, so that places by places is never held.
        for chunk in cut(np.arange(len(pois)), max(1, _NEIGHBOURS_PER_CHUNK // size)):
            logits = logits + checkpoint(from_neighbours, chunk, rows, table, use_reentrant=False)
        return logits

    def scores(self, queries: Queries) -> Tensor:
        return self.logits(queries.visits(pois=self.sizes.pois), queries.places)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        visits = self.counts[queries.user]
        chances = self.logits(visits, queries.places, dtype).sigmoid()
        counts = like(visits.toarray(), chances)
        weights = 1 + 2 * (counts / 1e-5).log1p()
        return (weights * (chances - counts.sign()).square()).sum(dim=1).mean()


class SAENAD(BaselineModel):
    """An attentive autoencoder of the set of visited places, with their pull on places nearby.

    Ma, Zhang, Wang and Liu, CIKM 2018. Departures: the attention is trained, which the authors'
    code omits by a slip; the set comes from the query's history, and visited places are ranked.
    """

    name = "sae-nad"
    needs = ("coordinates",)
    validation_targets = 2000
    options_type, network_type = SAENADOptions, SAENADNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "weight_decay": Between(1e-6, 1e-2, log=True),
        "dim": [100, 200],
        "sharpness": Between(10, 10_000, log=True),
    }

    def batch_size(self, log: Log, samples: int) -> int:
        """It never grows, since a step holds its users by all the places."""
        return min(super().batch_size(log, samples), self.options.batch_size)
