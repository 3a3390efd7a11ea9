"""SASRec."""

from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Ints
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
    Window,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against, bce
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import Table, take
from nextpoi.models.layers.transformer import Attention, FeedForward
from nextpoi.models.training_options import AttentionOptions, LearningRate, WeightDecay
from nextpoi.models.windows import Windows, anchored


class SASRecOptions(SampledOptions, AttentionOptions):
    dim: Dim = 64
    layers: Layers = 2
    window: Window = 50
    loss: Literal["ce", "bce"] = "ce"
    """Cross-entropy over all places (ce), or the paper's binary loss on negatives (bce)."""
    dropout: Dropout = 0.5
    learning_rate: LearningRate = 5e-3
    weight_decay: WeightDecay = 1e-5
    negatives: Negatives = 1
    """Drawn for each target. Like sampler, it matters only with loss=bce."""


class Block(nn.Module):
    def __init__(self, options: SASRecOptions) -> None:
        super().__init__()
        self.before, self.between = nn.LayerNorm(options.dim), nn.LayerNorm(options.dim)
        self.attention = Attention(options.dim, options.heads, options.dropout, projected=False)
        self.feed_forward = FeedForward(options.dim, options.dropout)

    def forward(self, asking: Tensor, x: Tensor, pairs: Pairs) -> Tensor:
        asking = self.before(asking)
        return self.feed_forward(self.between(asking + self.attention(asking, x, pairs)))


class SASRecNetwork(Sampled):
    def __init__(self, sizes: Sizes, options: SASRecOptions) -> None:
        super().__init__(sizes, options)
        self.has_softmax = options.loss == "ce"
        self.places = Table(sizes.pois, options.dim, "places", std=0.03)
        self.positions = Table(options.window, options.dim, std=0.03)
        self.blocks = nn.ModuleList(Block(options) for _ in range(options.layers))
        self.norm = nn.LayerNorm(options.dim)

    def reach(self, queries: Queries) -> Ints:
        return anchored(queries.lengths, self.options.window)

    def states(self, queries: Queries) -> Tensor:
        steps = Windows(queries, self.reach(queries))
        x = self.drop(
            self.options.dim**0.5 * self.places(steps.poi) + self.positions(steps.position)
        )
        *earlier, last = self.blocks
        for block in earlier:
            x = block(x, x, steps.earlier)
        return self.norm(last(take(x, steps.last), x, steps.read))

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        return against(self.states(queries), self.places.weight, candidates)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        if self.options.loss == "bce":
            return bce(self.scores(queries, self.candidates(queries, targets)))
        return self.softmax(self.states(queries), self.places.weight, targets, dtype)


class SASRec(BaselineModel):
    """Causal self-attention over the latest places.

    Kang and McAuley, ICDM 2018, following the authors' code. Departures: the default loss is
    cross-entropy, which is stronger than the paper's; positions count from the window's start.
    """

    options_type, network_type = SASRecOptions, SASRecNetwork
    search_space: ClassVar[SearchSpace] = {
        **REGULARISED,
        "dim": [32, 64, 128],
        "layers": [1, 2],
        "heads": [1, 2],
    }
