"""From the views' tables to scores and the loss (equations 11 to 18)."""

from copy import deepcopy
from itertools import accumulate, combinations

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from nextpoi.data.arrays import Bools, Ints
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.devices import mixed_precision
from nextpoi.models.layers.rows import indices
from nextpoi.models.layers.softmax import softmax_loss
from nextpoi.models.layers.sparse import weighted_sums
from nextpoi.models.mrhl.convolution import HypergraphConvolution
from nextpoi.models.mrhl.hypergraphs import Hypergraphs
from nextpoi.models.mrhl.options import MRHLOptions
from nextpoi.models.mrhl.resident import LONGEST_HISTORY, ResidentLog
from nextpoi.models.mrhl.timing import TimedPooling
from nextpoi.models.neural import Network, log_popularity
from nextpoi.models.parallel import whole_batch

# A contrast costs the square of its rows, so in a larger batch it takes the first of them.
_MOST_CONTRASTED = 4096


class Fusion(nn.Module):
    """Turns each view's pooled history into the vector that is scored against its table."""

    def __init__(self, options: MRHLOptions, views: int) -> None:
        super().__init__()
        self.kind, self.dim = kind, dim = options.fusion, options.dim
        self.gates = nn.ModuleList(nn.Linear(dim, 1) for _ in range(views) if kind == "adaptive")
        self.mlp = nn.Sequential(nn.Linear(views * dim, dim), nn.ReLU(), nn.Linear(dim, dim))
        is_timed = options.time_encoding or options.time_attention
        self.timed = TimedPooling(options, views * dim) if is_timed else None

    def pooled(self, queries: Queries, visits: csr_array, tables: Tensor) -> Tensor:
        return self.timed(queries, tables) if self.timed else weighted_sums(visits, tables)

    def forward(self, pooled: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Queries by (views * d), for scoring, and each view's user vectors, for the contrast."""
        users = list(pooled.split(self.dim, dim=1))
        if self.kind == "cascade":
            fused = users = list(accumulate(users))
        else:
            shares = users
            if self.kind == "adaptive":
                shares = [gate(u).sigmoid() * u for gate, u in zip(self.gates, users, strict=True)]
            fused = [torch.stack(shares).sum(dim=0)] * len(users)
        *earlier, last = fused
        refined = self.mlp(torch.cat([last, *earlier], dim=1))
        return torch.cat([*earlier, refined], dim=1), users


class MRHLScorer(nn.Module):
    """Only an update needs `embeddings` and `graphs`, to make the tables again."""

    tables: Tensor
    embeddings: Tensor
    log_popularity: Tensor

    def __init__(
        self,
        tables: Tensor,
        embeddings: Tensor,
        log_popularity: Tensor,
        fusion: Fusion,
        graphs: Hypergraphs,
        history: int,
    ) -> None:
        super().__init__()
        self.register_buffer("tables", tables)
        self.register_buffer("embeddings", embeddings)
        self.register_buffer("log_popularity", log_popularity)
        self.fusion, self.graphs, self.history = fusion, graphs, history

    def fused(self, queries: Queries) -> tuple[Tensor, Bools]:
        """Each query's vector, and whether its history has no place that the tables hold."""
        visits = queries.visits(latest=self.history, pois=len(self.tables))
        fused, _ = self.fusion(self.fusion.pooled(queries, visits, self.tables))
        return fused, np.diff(visits.indptr) == 0

    def forward(self, queries: Queries) -> Tensor:
        fused, is_cold = self.fused(queries)
        scores = fused @ self.tables.T
        scores[np.flatnonzero(is_cold)] = self.log_popularity
        return scores


class MRHLNetwork(Network[MRHLScorer]):
    log_popularity: Tensor

    def __init__(self, log: Log, options: MRHLOptions) -> None:
        super().__init__()
        self.options, self.log = options, ResidentLog(log)
        self.graphs = Hypergraphs.of(log, options, self.notes)
        self.convolution = HypergraphConvolution(
            len(log.places), self.graphs.incidences(), options.layers, options.skip
        )
        self.embeddings = nn.Parameter(torch.empty(len(log.places), options.dim))
        self.fusion = Fusion(options, len(self.convolution.views))
        for name, parameter in self.named_parameters():
            is_random = parameter.ndim == 2 and ".timed." not in name
            (nn.init.xavier_uniform_ if is_random else nn.init.zeros_)(parameter)
        self.register_buffer("log_popularity", log_popularity(log), persistent=False)

    def scorer(self) -> MRHLScorer:
        tables = self.convolution(self.embeddings, torch.float32)
        embeddings, fusion = self.embeddings.detach().clone(), deepcopy(self.fusion)
        return MRHLScorer(
            tables, embeddings, self.log_popularity, fusion, self.graphs, self.options.history
        )

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        options, tables = self.options, self.convolution(self.embeddings, dtype)
        with mixed_precision(tables.device, dtype):
            fused, users = self.fusion(self._pooled(queries, tables))
        loss, weight = self.softmax(fused, tables, targets, dtype), options.contrast_weight
        if weight and options.user_contrast:
            loss = loss + weight * self._contrast(
                [whole_batch(u)[:_MOST_CONTRASTED] for u in users]
            )
        if weight and options.poi_contrast:
            if options.poi_contrast_over == "targets":
                visited = whole_batch(torch.from_numpy(targets))[:_MOST_CONTRASTED].numpy()
                tables = tables.index_select(0, indices(np.unique(visited), tables))
            loss = loss + weight * self._contrast(list(tables.split(options.dim, dim=1)))
        return loss

    def _pooled(self, queries: Queries, tables: Tensor) -> Tensor:
        history = self.options.history
        if tables.is_cpu or self.fusion.timed or history > LONGEST_HISTORY:
            return self.fusion.pooled(queries, queries.visits(latest=history), tables)
        return self.log.pooled(queries, history, tables)

    def _contrast(self, views: list[Tensor]) -> Tensor | int:
        """InfoNCE for each pair of views, where a row's positive is the same row."""
        if len(views) == 1:
            return 0
        stacked = torch.stack(views)
        squares = stacked.square().sum(dim=2, keepdim=True).clamp_min(1e-24)
        units = stacked * (squares * self.options.temperature).rsqrt()
        anchors, others = zip(*combinations(units, 2), strict=True)
        same_row = torch.arange(units.shape[1], device=units.device)
        return softmax_loss(torch.stack(anchors), torch.stack(others), same_row)
