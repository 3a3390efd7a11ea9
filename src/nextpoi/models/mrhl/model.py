"""MRHL on the model contract."""

from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array

from nextpoi.data.arrays import Arrays, Ints
from nextpoi.data.changes import Change
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Reason, SearchSpace, Variants
from nextpoi.models.memory import Cost
from nextpoi.models.mrhl.convolution import HypergraphConvolution
from nextpoi.models.mrhl.hypergraphs import Hypergraphs, expected_entries
from nextpoi.models.mrhl.network import Fusion, MRHLNetwork, MRHLScorer
from nextpoi.models.mrhl.options import MRHLOptions
from nextpoi.models.neural import NeuralModel, log_popularity
from nextpoi.models.shares import by_popularity, shares_of_score

# At the peak of a fit, with the copies that training and validation make.
_BYTES_PER_WEIGHT, _BYTES_PER_PAIR, _BYTES_PER_NEIGHBOUR = 70, 45, 35


class MRHL(NeuralModel[MRHLScorer]):
    """Embeddings refined over hypergraphs of visit frequency, time decay and proximity.

    From "MRHL: Multi-Relational Hypergraph Learning for Next POI Recommendation". Where the paper
    leaves a point open, or this departs from it:

    - Hypergraphs come from training check-ins only, and their growth is capped.
    - Contrasts are on unit vectors, and the POI contrast is over a batch's targets.
    - With the proximity view off, the MLP refines the last view that is on.
    - A history with no place that the model knows is scored by popularity.
    """

    learned = "place embeddings and fusion weights"
    options_type = MRHLOptions
    options: MRHLOptions
    search_space: ClassVar[SearchSpace] = {
        "layers": [1, 2, 3, 4, 5],
        "temperature": [0.07, 0.1, 0.3, 0.5, 0.7],
    }
    swept = ("layers", "temperature")
    variants: ClassVar[Variants] = {
        "ablation": {
            "without proximity": {"proximity": False},
            "without frequency": {"frequency": False},
            "without time decay": {"time_decay": False},
            "without contrast": {"contrast_weight": 0.0},
            "with time encoding": {"time_encoding": True},
            "with time attention": {"time_attention": True},
        },
        "fusion": {kind: {"fusion": kind} for kind in ("cascade", "linear", "adaptive")},
    }

    @property
    def reads_request_time(self) -> bool:
        return self.options.time_attention

    def table_bytes(self, log: Log) -> int:
        return len(log.places) * self.options.dim * _BYTES_PER_WEIGHT

    def costs(self, log: Log) -> list[Cost]:
        options, (pairs, neighbours) = self.options, expected_entries(log, self.options)
        fewer_pairs = f"lower max_pairs_per_user from {options.max_pairs_per_user} with --set"
        fewer_neighbours = f"lower max_neighbours from {options.max_neighbours} with --set"
        return [
            *super().costs(log),
            Cost(pairs * _BYTES_PER_PAIR, "the time decay view", fewer_pairs),
            Cost(neighbours * _BYTES_PER_NEIGHBOUR, "the proximity view", fewer_neighbours),
        ]

    def build(self, log: Log) -> MRHLNetwork:
        return MRHLNetwork(log, self.options)

    @torch.no_grad()
    def explain(self, query: Queries, pois: Ints) -> list[list[Reason]]:
        scorer, dim = self._scorer, self.options.dim
        fused, is_cold = scorer.fused(query)
        if is_cold[0]:
            return by_popularity(pois)
        parts = (scorer.tables * fused).unflatten(1, (-1, dim)).sum(dim=2).T.cpu().numpy()
        return shares_of_score([f"{name} view" for name in scorer.graphs.views], parts, pois)

    @torch.no_grad()
    def update(self, change: Change) -> None:
        """A new place starts from a zero embedding, and gets its vectors from its neighbours."""
        old, options, log = self._scorer, self.options, change.after
        graphs, places = old.graphs.updated(change, options), len(log.places)
        embeddings = torch.zeros(places, options.dim)
        embeddings[: len(old.embeddings)] = old.embeddings
        embeddings[np.flatnonzero(log.poi_counts() == 0)] = 0
        convolve = HypergraphConvolution(places, graphs.incidences(), options.layers, options.skip)
        tables = convolve(embeddings, torch.float32)
        scorer = MRHLScorer(
            tables, embeddings, log_popularity(log), old.fusion, graphs, options.history
        )
        self._serve(scorer.to(old.tables.device))

    @torch.no_grad()
    def drop_histories(self, change: Change) -> None:
        """The hypergraphs would tell who went where. Only an update needs them."""
        scorer, is_gone = self._scorer, change.after.poi_counts() == 0
        scorer.graphs = Hypergraphs({name: csr_array((0, 0)) for name in scorer.graphs.views})
        scorer.embeddings = scorer.embeddings[:0]
        scorer.tables[np.flatnonzero(is_gone)] = 0
        scorer.log_popularity.copy_(log_popularity(change.after))

    def state(self) -> Arrays:
        return super().state() | self._scorer.graphs.state()

    def blank_scorer(self, state: Arrays) -> MRHLScorer:
        graphs, options = Hypergraphs.restored(state), self.options
        tables, embeddings, popularity = (
            torch.empty(state[name].shape) for name in ("tables", "embeddings", "log_popularity")
        )
        fusion = Fusion(options, len(graphs.views))
        return MRHLScorer(tables, embeddings, popularity, fusion, graphs, options.history)
