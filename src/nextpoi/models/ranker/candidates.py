"""Lists of places for a batch of queries, and choosing among them."""

from typing import NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints, starts_of


class Candidates(NamedTuple):
    """Query `q` has entries `starts[q]` up to `starts[q + 1]`. An UNKNOWN entry is padding."""

    starts: Ints
    pois: Ints

    @classmethod
    def of_rows(cls, pois: Ints) -> Self:
        return cls(np.arange(len(pois) + 1) * pois.shape[1], pois.astype(np.int32).ravel())

    @classmethod
    def of_lists(cls, lists: list[Ints]) -> Self:
        lengths = np.array([len(pois) for pois in lists])
        return cls(starts_of(lengths), np.concatenate(lists).astype(np.int32))

    def query(self) -> Ints:
        """Each entry's query."""
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])

    def where(self, keep: Bools) -> "Candidates":
        return Candidates(starts_of(keep)[self.starts], self.pois[keep])

    def entries_of(self, targets: Ints) -> Ints:
        """Where each query's target is, or UNKNOWN."""
        query, found = self.query(), np.full(len(targets), UNKNOWN)
        hits = np.flatnonzero(self.pois == targets[query])
        found[query[hits]] = hits
        return found


@register_jitable
def choose_largest(values: Floats, first: int, end: int, chosen: Ints) -> int:
    """Fill `chosen` with the positions of the largest positive values, and say how many."""
    count, bar = 0, 0.0
    for position in range(first, end):
        if values[position] > bar:
            count = min(count + 1, len(chosen))
            rank = count - 1
            while rank > 0 and values[chosen[rank - 1]] < values[position]:
                chosen[rank] = chosen[rank - 1]
                rank -= 1
            chosen[rank] = position
            if count == len(chosen):
                bar = values[chosen[-1]]
    return count
