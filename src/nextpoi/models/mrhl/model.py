"""MRHL on the model contract."""

import torch

from nextpoi.data.arrays import Arrays
from nextpoi.data.log import Log
from nextpoi.models.mrhl.network import Fusion, MRHLNetwork, MRHLScorer
from nextpoi.models.mrhl.options import MRHLOptions
from nextpoi.models.neural import NeuralModel


class MRHL(NeuralModel[MRHLScorer]):
    """Embeddings refined over hypergraphs of visit frequency, time decay and proximity.

    From "MRHL: Multi-Relational Hypergraph Learning for Next POI Recommendation". Where the paper
    leaves a point open, or this departs from it:

    - Hypergraphs come from training check-ins only, and their growth is capped.
    - Contrasts are on unit vectors, and the POI contrast is over a batch's targets.
    - With the proximity view off, the MLP refines the last view that is on.
    - A history with no place that the model knows is scored by popularity.
    """

    options_type = MRHLOptions
    options: MRHLOptions

    def build(self, log: Log) -> MRHLNetwork:
        return MRHLNetwork(log, self.options)

    def blank_scorer(self, state: Arrays) -> MRHLScorer:
        places, width = state["tables"].shape
        fusion = Fusion(self.options.fusion, width // self.options.dim, self.options.dim)
        return MRHLScorer(
            torch.empty(places, width), torch.empty(places), fusion, self.options.history
        )
