"""A batch's scores after the filter, with minus infinity for whatever may not be offered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Floats, Ints


@dataclass(frozen=True)
class Listed:
    """Each query's candidates and their scores, as two arrays of queries by candidates."""

    pois: Ints
    scores: Floats

    def __len__(self) -> int:
        return len(self.scores)

    def candidates(self, k: int) -> Iterator[tuple[Ints, Floats]]:
        """For each query, some places among which are its best `k`."""
        return zip(self.pois, self.scores, strict=True)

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

    def candidates(self, k: int) -> Iterator[tuple[Ints, Floats]]:
        starts = self.query.searchsorted(np.arange(len(self) + 1))
        # Every exception could take one of the leaders out of the running.
        needed = min(k + np.diff(starts).max(), len(self.common))
        leaders = np.flatnonzero(self.common >= np.partition(self.common, -needed)[-needed])
        leaders = leaders[np.argsort(-self.common[leaders], kind="stable")]
        is_exception = np.zeros(len(self.common), bool)
        for span in map(slice, starts, starts[1:]):
            pois = self.poi[span]
            is_exception[pois] = True
            others = leaders[: k + len(pois)]
            others = others[~is_exception[others]]
            is_exception[pois] = False
            yield np.append(pois, others), np.append(self.own[span], self.common[others])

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
