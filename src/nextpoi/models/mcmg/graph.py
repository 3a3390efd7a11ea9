"""The global encoder: convolutions over everyone's moves from place to place."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor, nn

from nextpoi.data.log import Log
from nextpoi.models.layers.dropout import dropout
from nextpoi.models.layers.sparse import FixedProduct


def transition_graph(log: Log) -> csr_array:
    """Row j averages itself and the places that directly precede it on someone's day."""
    poi, places = log.checkins.poi, len(log.places)
    follows = np.flatnonzero(~log.opens_day())
    moves = np.ones(len(follows), np.float32), (poi[follows], poi[follows - 1])
    linked = csr_array(moves, shape=(places, places)).sign() + eye_array(places, dtype=np.float32)
    return (diags_array(1 / linked.sum(axis=1)) @ linked).tocsr()


class GlobalEncoder(nn.Module):
    def __init__(self, log: Log, dim: int, layers: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.neighbours = FixedProduct(transition_graph(log))
        self.layers = nn.ModuleList(nn.Linear(dim, dim) for _ in range(layers))

    def forward(self, table: Tensor) -> Tensor:
        for layer in self.layers:
            table = dropout(layer(self.neighbours(table)).relu_(), self.rate, self.training)
        return table
