"""Scoring a model's predictions of the next region and the next category."""

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.queries import Queries
from nextpoi.evaluation.metrics import Scores, summarise
from nextpoi.models.contract import Model, Side

_QUERIES_PER_BATCH = 2048


def side_scores(by_seed: list[dict[Side, Floats]], users: Ints) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    for side in by_seed[0]:
        ranks = np.stack([found[side] for found in by_seed])
        has_label = ~np.isnan(ranks[0])
        scores[side] = summarise(ranks[:, has_label], users[has_label])
    return scores


def side_ranks(model: Model, queries: Queries, targets: Ints) -> dict[Side, Floats]:
    """The rank of each target's region or category, behind ties.

    It is infinite for one that the model does not know, and NaN for a target that has none.
    """
    ranks: dict[Side, Floats] = {side: np.empty(len(queries)) for side in model.sides}
    for first in range(0, len(queries) if ranks else 0, _QUERIES_PER_BATCH):
        batch = slice(first, first + _QUERIES_PER_BATCH)
        for side, (chances, of_place, names) in model.score_sides(queries[batch]).items():
            label = of_place[targets[batch]]
            own = np.take_along_axis(chances, label.clip(0, len(names) - 1)[:, None], axis=1)
            misses = [label == UNKNOWN, label >= len(names)]
            ranks[side][batch] = np.select(misses, [np.nan, np.inf], (~(chances < own)).sum(axis=1))
    return ranks
