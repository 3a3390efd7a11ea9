"""Diff-POI."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array, eye_array
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.clock import HOUR, SECOND
from nextpoi.data.geometry import neighbours_km
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.graphs import HistoryGraphs
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Baseline, Sizes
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
from nextpoi.models.layers.rows import Table, like, take
from nextpoi.models.layers.sparse import FixedProduct
from nextpoi.models.layers.transformer import Attention, FeedForward
from nextpoi.models.training_options import AttentionOptions, Heads
from nextpoi.models.windows import Windows

_BINS = 256
_MOST_NEIGHBOURS = 2000
_STEP = 0.01
_RATES = (0.1 + 19.9 * np.arange(0, 1, _STEP)) * _STEP  # beta(t) times the step


class DiffPOIOptions(BaselineOptions, AttentionOptions):
    dim: Dim = 64
    heads: Heads = 2
    history: History = 50
    radius_km: float = Field(default=1.0, gt=0)
    """Places this close are linked."""
    denoising_weight: Weight = 0.2
    """Of the denoising loss."""
    reevaluate: bool = False
    """Run the score network at every step of the diffusion, not only at its start."""
    dropout: Dropout = 0.4
    block_dropout: Dropout = 0.2
    """The same, in the attention blocks."""


def _bins(gaps: Floats, steps: Windows) -> Ints:
    """Each gap over the smallest one of its history that is not zero."""
    smallest = np.minimum.reduceat(np.where(gaps > 0, gaps, np.inf), steps.starts[:-1])
    return np.minimum(gaps // smallest[steps.window], _BINS - 1).astype(np.int64)


class DiffPOINetwork(Baseline):
    def __init__(self, sizes: Sizes, options: DiffPOIOptions) -> None:
        super().__init__(sizes, options)
        dim, rate = options.dim, options.block_dropout
        self.places = Table(sizes.pois, dim, "places")
        self.time_bins, self.km_bins, self.directions = (
            Table(_BINS, dim),
            Table(_BINS, dim),
            Table(2, dim),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(4))
        self.among_nodes, self.over_geography = (
            Attention(dim, options.heads, rate) for _ in range(2)
        )
        self.after_nodes, self.after_geography = FeedForward(dim, rate), FeedForward(dim, rate)
        self.convolutions = nn.ModuleList(nn.Linear(dim, dim) for _ in range(2))
        self.score_network = nn.Sequential(nn.Linear(2 * dim, dim), nn.ReLU(), nn.Linear(dim, dim))
        self.served_geography = Table(sizes.pois, dim, "places", trained=False)

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        km = neighbours_km(log.places.points, self.options.radius_km, _MOST_NEIGHBOURS)[0]
        scale = np.maximum(np.diff(km.indptr), 1) ** -0.5
        km.data = np.exp(-(km.data**2)) * np.repeat(scale, np.diff(km.indptr)) * scale[km.indices]
        alone = eye_array(self.sizes.pois).multiply(np.isnan(log.places.lat))
        self.propagate = FixedProduct(csr_array(km + alone))

    def geography(self, places: Tensor) -> Tensor:
        layers = [places]
        for convolution in self.convolutions:
            layers.append(F.leaky_relu(self.propagate(convolution(layers[-1]))))
        return torch.stack(layers).mean(dim=0)

    def settle(self) -> None:
        self.served_geography.weight = self.geography(self.places.weight)

    def nodes(self, graphs: HistoryGraphs, table: Tensor, poi: Ints) -> Tensor:
        """Messages along each move, both ways. `poi` is each node's row of `table`."""
        steps, arrivals = graphs.steps, graphs.arrivals
        by_direction = self.directions.weight
        seconds, km = np.rint(steps.gap_hours * (HOUR / SECOND)), np.floor(steps.hop_km)
        of_move = take(
            self.time_bins.weight @ by_direction.T, _bins(seconds, steps)[arrivals]
        ) + take(self.km_bins.weight @ by_direction.T, _bins(km, steps)[arrivals])
        receiver = np.stack((graphs.destination, graphs.source), axis=1)
        edges, order = Pairs.grouped(receiver.ravel(), poi[receiver[:, ::-1]].ravel(), len(graphs))
        own, senders = take(table, poi), (by_direction[:, None] * table).flatten(end_dim=1)
        logits = edges.onto(edges.columns + order % 2 * len(table)).dots(own, senders)
        pooled = edges.pool(logits + take(of_move.flatten(), order), table)
        return pooled + own * like(edges.lengths[:, None] == 0, own)

    def sequence(self, graphs: HistoryGraphs, x: Tensor) -> Tensor:
        sizes, before, between = np.diff(graphs.starts), self.norms[0], self.norms[1]
        peers = Pairs.spans(graphs.starts[graphs.query], sizes[graphs.query])
        asking = before(x)
        x = self.after_nodes(between(asking + self.among_nodes(asking, x, peers)))
        return Pairs(graphs.starts, np.arange(len(x))).means(x)

    def drift(self, x: Tensor, s: Tensor) -> Tensor:
        return self.score_network(torch.cat((x, s.detach()), dim=1))

    def diffused(self, x: Tensor, s: Tensor) -> Tensor:
        if self.options.reevaluate:
            for rate in _RATES:
                x = x - rate * (x / 2 + self.drift(x, s)) + rate**0.5 * self.noise(x)
            return x
        # With a fixed drift each step is linear, so all hundred come to one.
        kept = np.cumprod(1 - _RATES[::-1] / 2)[::-1]
        spread = np.sqrt((_RATES * np.append(kept[1:], 1) ** 2).sum())
        return kept[0] * x - 2 * (1 - kept[0]) * self.drift(x, s) + spread * self.noise(x)

    def noise(self, x: Tensor) -> Tensor | float:
        return torch.randn_like(x[:, :1]) if self.training else 0.0

    def preferences(self, queries: Queries) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The sequential and the spatial one, and the table that each is scored against."""
        graphs = HistoryGraphs(queries, self.options.history)
        table, poi = self.places.padded(graphs.poi)
        table = self.drop(table)
        places = table[:-1]
        geography = (
            self.drop(self.geography(places)) if self.training else self.served_geography.weight
        )
        s = self.sequence(graphs, self.drop(self.nodes(graphs, table, poi)))
        visited, visits = np.unique(poi, return_inverse=True)
        rows = take(F.pad(geography, (0, 0, 0, 1)), visited)
        z = self.over_geography(
            self.norms[2](s.detach()), rows, graphs.steps.read.onto(visits[graphs.node])
        )
        return s, self.diffused(self.after_geography(self.norms[3](z)), s), places, geography

    def scores(self, queries: Queries) -> Tensor:
        s, x, places, geography = self.preferences(queries)
        return torch.addmm(s @ places.T, x, geography.T)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        s, x, places, geography = self.preferences(queries)
        loss = self.softmax(
            torch.cat((s, x), dim=1), torch.cat((places, geography), dim=1), targets, dtype
        )
        t, noise = torch.rand_like(s[:, :1]), torch.randn_like(s)
        kept = (-4.975 * t**2 - 0.05 * t).exp()
        noisy = kept * take(geography, targets) + (1 - kept**2).sqrt() * noise
        return loss + self.options.denoising_weight * F.mse_loss(self.drift(noisy, s), noise)


class DiffPOI(BaselineModel):
    """A graph of the latest moves, and a diffusion towards where on the map the user likes to be.

    Qin, Wu, Ju, Luo and Zhang, ACM TOIS, 2023, following the authors' code. That code hides a
    user's visited places except the target when ranking; this never does. Other departures:
    serving draws no noise, a node with no edge keeps its own vector, a place has at most 2,000
    neighbours, and the default history is 50 check-ins, not 100.
    """

    name = "diff-poi"
    needs = ("coordinates",)
    validation_targets = 5000
    bytes_per_sample = 350_000
    options_type, network_type = DiffPOIOptions, DiffPOINetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [32, 64],
        "history": [20, 50, 100],
        "denoising_weight": Between(0.02, 1, log=True),
    }
