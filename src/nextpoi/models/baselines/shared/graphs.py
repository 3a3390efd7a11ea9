"""Graphs of the training log, and of one history."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from nextpoi.data.arrays import Ints, starts_of
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.windows import Windows


def transitions(log: Log, labels: Ints, size: int) -> csr_array:
    """How often a row's label is directly followed by a column's. Labels of -1 are passed over."""
    later = np.flatnonzero(log.position > 0)
    later = later[(labels[later] >= 0) & (labels[later - 1] >= 0)]
    return csr_array((np.ones(len(later)), (labels[later - 1], labels[later])), (size, size))


def normalised(adjacency: csr_array) -> csr_array:
    """Each edge over the root of its ends' degrees."""
    scale = diags_array(np.maximum(adjacency.sum(axis=1), 1) ** -0.5)
    return csr_array(scale @ adjacency @ scale)


class HistoryGraphs:
    """For each query, the distinct places of its latest check-ins, and each move between them.

    Attributes:
        node: Of each of `steps`.
        poi, query: Of each node. A query's nodes lie together, from `starts`.
        arrivals: The steps that end a move.
    """

    def __init__(self, queries: Queries, history: int) -> None:
        self.steps = steps = Windows(queries, np.minimum(queries.lengths, history), shared=False)
        places = len(queries.places)
        keys, self.node = np.unique(steps.window * places + steps.poi, return_inverse=True)
        self.query, self.poi = np.divmod(keys, places)
        self.starts = starts_of(np.bincount(self.query))
        self.arrivals = np.flatnonzero(steps.position)
        self.source, self.destination = self.node[self.arrivals - 1], self.node[self.arrivals]

    def __len__(self) -> int:
        return len(self.poi)
