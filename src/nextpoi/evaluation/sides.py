"""Scoring a model's predictions of the next region and the next category."""

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Model, Side

_QUERIES_PER_BATCH = 2048


def side_ranks(model: Model, queries: Queries, targets: Ints) -> dict[Side, Floats]:
    """The rank of each target's region or category, behind ties.

    One that the model does not know, or that the target lacks, is a miss.
    """
    ranks: dict[Side, Floats] = {side: np.empty(len(queries)) for side in model.sides}
    for first in range(0, len(queries) if ranks else 0, _QUERIES_PER_BATCH):
        batch = slice(first, first + _QUERIES_PER_BATCH)
        for side, (chances, of_place, _) in model.score_sides(queries[batch]).items():
            label = of_place[targets[batch]]
            ahead = ~(chances < np.take_along_axis(chances, label[:, None], axis=1))
            ranks[side][batch] = np.where(label == UNKNOWN, np.inf, ahead.sum(axis=1))
    return ranks
