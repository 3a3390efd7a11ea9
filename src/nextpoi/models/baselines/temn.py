"""TEMN."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.geometry import mean_points
from nextpoi.data.kernels import kernel
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Sizes
from nextpoi.models.baselines.shared.options import (
    LEARNING_RATES,
    SAMPLERS,
    Dim,
    History,
    SampledOptions,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against, hinge
from nextpoi.models.contract import Between, SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import Table, like, take
from nextpoi.models.training_options import LearningRate, WeightDecay
from nextpoi.models.windows import km_to, slot_of

_MARGIN = 0.1
_SWEEPS = 10
_USER_PRIOR, _PLACE_PRIOR, _SLOT_PRIOR = 0.1, 0.1, 10.0


class TEMNOptions(SampledOptions):
    dim: Dim = 50
    memories: int = Field(default=10, ge=1, le=100)
    """Slots of the memory."""
    topics: int = Field(default=7, ge=1, le=1000)
    """Of the temporal topic model."""
    history: History = 100
    learning_rate: LearningRate = 3e-2
    weight_decay: WeightDecay = 1e-6


@kernel()
def _topic_mixes(user: Ints, poi: Ints, slot: Ints, topics: int, draws: Floats) -> Floats:
    """Gibbs sampling. `draws` has a row of uniform numbers for the start and for each sweep."""
    places = poi.max() + 1
    by_user = np.full((user.max() + 1, topics), _USER_PRIOR)
    by_slot, by_poi = np.full((48, topics), _SLOT_PRIOR), np.full((places, topics), _PLACE_PRIOR)
    sizes, reached = np.full(topics, _PLACE_PRIOR * places), np.empty(topics)
    topic = np.full(len(user), -1)
    for sweep in range(len(draws)):
        for row in range(len(user)):
            for change in (-1, 1):
                if change > 0:
                    total = 0.0
                    for k in range(topics):
                        weight = by_user[user[row], k] * by_slot[slot[row], k] * by_poi[poi[row], k]
                        total += weight / sizes[k] if sweep else 1.0
                        reached[k] = total
                    topic[row] = min(
                        np.searchsorted(reached, draws[sweep, row] * total), topics - 1
                    )
                if topic[row] >= 0:
                    by_user[user[row], topic[row]] += change
                    by_slot[slot[row], topic[row]] += change
                    by_poi[poi[row], topic[row]] += change
                    sizes[topic[row]] += change
    return by_user / by_user.sum(axis=1).reshape(-1, 1)


class TEMNNetwork(Sampled):
    values_per_score = 16

    def __init__(self, sizes: Sizes, options: TEMNOptions) -> None:
        super().__init__(sizes, options)
        self.places = Table(sizes.pois, options.dim, "places")
        self.keys, self.values = (Table(options.memories, options.dim) for _ in range(2))
        self.user_slopes = Table(sizes.users, 1, "users", std=0)
        self.place_slopes = Table(sizes.pois, 1, "places", std=0)
        self.to_topics = nn.Linear(options.dim, options.topics)

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        draws, slot = (
            self.rng.random((1 + _SWEEPS, len(log)), np.float32),
            slot_of(log.checkins.local_time),
        )
        self.topic_mixes = _topic_mixes(
            log.user, log.checkins.poi, slot, self.options.topics, draws
        )

    def visited(self, queries: Queries) -> Pairs:
        visits = queries.visits(latest=self.options.history, pois=self.sizes.pois)
        return Pairs(visits.indptr, visits.indices)

    def clipped(self) -> Tensor:
        return self.places.weight / self.places.weight.norm(dim=1, keepdim=True).clamp(min=1)

    def attention(self, user: Tensor, places: Tensor) -> Tensor:
        """Queries by memories by candidates. `places` is shared, or has rows for each query."""
        return ((user[:, None] * self.keys.weight) @ places.mT).softmax(dim=1)

    def memory_scores(self, user: Tensor, table: Tensor, candidates: Ints | None) -> Tensor:
        # The squared length of user + read - place, multiplied out so that no read is formed.
        places, values = (
            table if candidates is None else take(table, candidates),
            self.values.weight,
        )
        weights = self.attention(user, places)
        crossed = (
            (values @ values.T) @ weights
            + 2 * (user @ values.T)[..., None]
            - 2 * values @ places.mT
        )
        plain = (
            user.square().sum(dim=1, keepdim=True)
            + places.square().sum(dim=-1)
            - 2 * against(user, table, candidates)
        )
        return -((plain + (weights * crossed).sum(dim=1)).clamp(min=0) + 1e-3).sqrt()

    def geo_scores(self, queries: Queries, visited: Pairs, candidates: Ints | None) -> Tensor:
        points = queries.places.points[: self.sizes.pois]
        km = km_to(
            mean_points(points[visited.columns], visited.owner, len(visited)), points, candidates
        )
        own = self.place_slopes.weight if candidates is None else self.place_slopes(candidates)
        return (self.user_slopes(queries.user) + own[..., 0]) * like(km / 100, own)

    def parts(self, queries: Queries, candidates: Ints | None) -> tuple[Tensor, Tensor, Tensor]:
        visited, table = self.visited(queries), self.clipped()
        user = visited.means(table)
        return (
            user,
            self.memory_scores(user, table, candidates),
            self.geo_scores(queries, visited, candidates),
        )

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        _, memory, geo = self.parts(queries, candidates)
        return memory + 0.1 * geo

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        user, memory, geo = self.parts(queries, self.candidates(queries, targets))
        on_topics = F.cross_entropy(
            self.to_topics(user), like(self.topic_mixes[queries.user], user)
        )
        return hinge(memory, _MARGIN) + 0.1 * hinge(geo, _MARGIN) + 0.1 * on_topics


class TEMN(BaselineModel):
    """A memory network over the set of visited places, guided by topics and by distance.

    Zhou, Mascolo and Zhao, KDD 2019. Departures: the history is used as it is, where the authors'
    code takes the target out of it; each candidate reads the memory itself; topics use 48 time
    slots; the distance term, in units of 100 km, counts a tenth in ranking, which rests on memory
    of the paper; visited places can be negatives.
    """

    needs = ("coordinates",)
    validation_targets = 2000
    options_type, network_type = TEMNOptions, TEMNNetwork
    search_space: ClassVar[SearchSpace] = {
        **LEARNING_RATES,
        **SAMPLERS,
        "weight_decay": Between(1e-8, 1e-4, log=True),
        "dim": [50, 100],
        "history": [20, 50, 100],
    }
