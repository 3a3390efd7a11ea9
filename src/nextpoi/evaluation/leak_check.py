"""Checks on a sample of queries that changing the future changes no score."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpoi.data.arrays import Ints, stable_order
from nextpoi.data.clock import DAY, MINUTE
from nextpoi.data.log import Checkins, Log
from nextpoi.data.queries import Queries
from nextpoi.errors import ModelError
from nextpoi.models.contract import Model
from nextpoi.ranking.eligible import eligible_scores

_SAMPLED_USERS = 32
_PLACES_COMPARED = 100_000  # a query's best


class LeakCheck:
    """Asks the same questions of the log and of a copy in which what follows them is rewritten.

    `rows` are the targets of `queries`. Each sampled user's next query joins the batch, since its
    history holds the answer, and a model could reach that by mixing a batch's rows.
    """

    def __init__(self, log: Log, rows: Ints, queries: Queries) -> None:
        rng = np.random.default_rng(0)
        shuffled = rng.permutation(len(rows))
        _, one_per_user = np.unique(queries.user[shuffled], return_index=True)
        sample = shuffled[np.sort(one_per_user)[:_SAMPLED_USERS]]
        following = sample[sample + 1 < len(rows)] + 1
        following = following[queries.user[following] == queries.user[following - 1]]
        batch = np.union1d(sample, following)
        self.size = len(sample)
        self._compared = np.isin(batch, sample)
        self._original = queries[batch]
        self._altered = replace(self._original, _checkins=_other_future(log, rows[sample], rng))

    def run(self, model: Model) -> None:
        expected, repeated = (self._answers(model, self._original) for _ in range(2))
        # Some GPU sums vary in their last digits. A model that repeats exactly is held to that.
        tolerance = 0 if _same(expected, repeated, 0) else 1e-6
        if not _same(expected, repeated, tolerance):
            raise ModelError(
                f"{model.name} scores the same query differently each time, so its results can be "
                "neither repeated nor checked for leaks. Switch off dropout, and draw any noise "
                "in `fit`."
            )
        if not _same(expected, self._answers(model, self._altered), tolerance):
            raise ModelError(
                f"{model.name} sees the future: its scores changed when the target and later "
                "check-ins did. Read histories only through the public methods of Queries, and "
                "score each query on its own."
            )

    def _answers(self, model: Model, queries: Queries) -> list[NDArray[Any]]:
        """The sampled queries' scores for places, and for any region and category."""
        offered = eligible_scores(model, queries).leaders(_PLACES_COMPARED)
        offered = offered.take(self._compared[offered.query])
        keys = offered.query * len(queries.places) + offered.poi
        order, sides = stable_order(keys), model.score_sides(queries).values()
        return [
            keys[order],
            offered.score[order],
            *(side.chances[self._compared] for side in sides),
        ]


def _same(first: list[NDArray[Any]], second: list[NDArray[Any]], tolerance: float) -> bool:
    (places, *scores), (other_places, *others) = first, second
    return np.array_equal(places, other_places) and all(
        np.allclose(a, b, tolerance, tolerance) for a, b in zip(scores, others, strict=True)
    )


def _other_future(log: Log, targets: Ints, rng: np.random.Generator) -> Checkins:
    """Rewrite each target and its user's later rows, and all rows of the other users."""
    future_from = np.zeros(len(log.users), np.int64)
    future_from[log.user[targets]] = targets
    future = np.arange(len(log)) >= future_from[log.user]
    old, places = log.checkins, len(log.places)
    elsewhere = (old.poi + rng.integers(1, max(2, places), len(log), np.int32)) % places
    return Checkins(
        poi=np.where(future, elsewhere, old.poi),
        time=old.time + future * (3 * DAY + 317 * MINUTE),
        offset_min=old.offset_min + future * np.int16(90),
        zone=np.where(future, (old.zone + 1) % len(log.zones), old.zone),
    )
