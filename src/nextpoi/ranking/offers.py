"""A batch's scores after the filter, with minus infinity for whatever may not be offered."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nextpoi.data.arrays import Bools, Floats, Ints, ranges


class Entries(NamedTuple):
    """Places that may be offered, each with the number of its query in the batch."""

    query: Ints
    poi: Ints
    score: Floats

    def take(self, which: Ints | Bools) -> Self:
        return type(self)(self.query[which], self.poi[which], self.score[which])

    def positions(self) -> Ints:
        """Within its query, from 0, if they are sorted by query."""
        return np.arange(len(self.query)) - self.query.searchsorted(self.query)

    def best(self, k: int) -> Self:
        """Each query's, best first. Ties go to the lower POI number."""
        ordered = self.take(np.lexsort((self.poi, -self.score, self.query)))
        return ordered.take(ordered.positions() < k)


@dataclass(frozen=True)
class Listed:
    """Each query's candidates and their scores, as two arrays of queries by candidates."""

    pois: Ints
    scores: Floats

    def __len__(self) -> int:
        return len(self.scores)

    def leaders(self, k: int) -> Entries:
        """For each query, some places among which are its best `k`."""
        width, good = self.scores.shape[1], self.scores > -np.inf
        if width > k:
            good &= self.scores >= np.partition(self.scores, -k, axis=1)[:, -k, None]
        query, column = np.divmod(np.flatnonzero(good), max(1, width))
        return Entries(query, self.pois[query, column], self.scores[query, column])

    def scores_of(self, targets: Ints) -> Floats:
        hits = np.flatnonzero(self.pois == targets[:, None].astype(np.int32))
        query, column = np.divmod(hits, max(1, self.pois.shape[1]))
        found = np.full(len(self), -np.inf, self.scores.dtype)
        found[query] = self.scores[query, column]
        return found

    def count_at_least(self, scores: Floats) -> Ints:
        return (self.scores >= scores[:, None]).sum(axis=1, dtype=np.int32)


@dataclass(frozen=True)
class Shared:
    """One row of scores for all queries, with exceptions sorted by query.

    It answers as `Listed` does, in time that grows with the exceptions and not with queries times
    places.
    """

    queries: int
    common: Floats
    query: Ints
    poi: Ints
    own: Floats

    def __len__(self) -> int:
        return self.queries

    def leaders(self, k: int) -> Entries:
        # Every exception could take one of the common leaders out of the running.
        needed = np.minimum(k + np.bincount(self.query, minlength=len(self)), len(self.common))
        bar = np.partition(self.common, -needed.max())[-needed.max()]
        ahead = np.flatnonzero(self.common >= bar)
        ahead = ahead[np.argsort(-self.common[ahead], kind="stable")]
        query, poi = np.arange(len(self)).repeat(needed), ahead[ranges(0 * needed, needed)]
        width = np.int64(len(self.common))
        is_common = ~np.isin(query * width + poi, self.query * width + self.poi, assume_unique=True)
        query, poi = query[is_common], poi[is_common]
        score = np.append(self.common[poi], self.own)
        both = Entries(np.append(query, self.query), np.append(poi, self.poi), score)
        return both.take(both.score > -np.inf)

    def scores_of(self, targets: Ints) -> Floats:
        found, is_target = self.common[targets], self.poi == targets[self.query]
        found[self.query[is_target]] = self.own[is_target]
        return found

    def count_at_least(self, scores: Floats) -> Ints:
        among_common = len(self.common) - np.sort(self.common).searchsorted(scores)
        bar = scores[self.query]
        gained, lost = self.query[self.own >= bar], self.query[self.common[self.poi] >= bar]
        return (
            among_common
            + np.bincount(gained, minlength=len(self))
            - np.bincount(lost, minlength=len(self))
        )
