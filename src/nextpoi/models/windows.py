"""The latest check-ins of a batch of queries, as steps laid end to end."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.clock import HOUR, MINUTE, hour_of, weekday_of
from nextpoi.data.geometry import distances_km, paired_km
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.recurrent import Chains

# To or from a place with no position: neither next door nor out of town.
UNKNOWN_KM = 10.0


def slot_of(local_time: Ints) -> Ints:
    """The hour, plus 24 on Saturday and Sunday."""
    return hour_of(local_time) + 24 * (weekday_of(local_time) >= 5)


def slot_similarity(log: Log) -> Floats:
    """The Jaccard index of the sets of places that were visited in each two slots."""
    cells = slot_of(log.checkins.local_time), log.checkins.poi
    visited = csr_array((np.ones(len(log)), cells), (48, len(log.places))).sign()
    both = (visited @ visited.T).toarray()
    return both / np.maximum(both.diagonal() + both.diagonal()[:, None] - both, 1)


def km_to(origins: Floats, points: Floats, candidates: Ints | None) -> Floats:
    """From each origin to its row of candidates, or to all of `points`."""
    if candidates is not None:
        km = paired_km(origins[:, None], points[candidates])
    else:
        km = distances_km(origins, points)
    return np.nan_to_num(km, copy=False, nan=UNKNOWN_KM)


def anchored(lengths: Ints, window: int) -> Ints:
    """A reach of between half of `window` and all of it.

    Windows begin at multiples of the half, so that a run of queries shares one and its states are
    computed once. Training and serving then read just the same check-ins.
    """
    half = window // 2
    return lengths - np.maximum((lengths - 1) // half - 1, 0) * half


def request_times(queries: Queries) -> tuple[Ints, Ints]:
    """The instant and local time of each request or, if time-blind, of its latest check-in."""
    if queries.at is None or queries.at_offset_min is None:
        latest = queries.latest(np.ones(len(queries), np.int64))[1]
        return latest.time, latest.local_time
    return queries.at, queries.at + queries.at_offset_min.astype(np.int64) * MINUTE


class Windows:
    """Query `q` reads the steps from `first[q]` to `last[q]`, and must not look further.

    With `shared`, later steps of its window belong to the same user's later queries.
    """

    def __init__(self, queries: Queries, reach: Ints, shared: bool = True) -> None:
        self.reach, self._queries = reach, queries
        self.starts, self.checkins, self._window = queries.latest(reach, shared)
        self.poi, self.time = self.checkins.poi, self.checkins.time
        self.first = self.starts[self._window]
        self.last = self.first + reach - 1

    def __len__(self) -> int:
        return len(self.poi)

    @cached_property
    def window(self) -> Ints:
        """Of each step."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def position(self) -> Ints:
        return np.arange(len(self)) - self.starts[self.window]

    @cached_property
    def user(self) -> Ints:
        return self._queries.user[self._window.searchsorted(self.window)]

    @cached_property
    def category(self) -> Ints:
        return self._queries.places.category.codes[self.poi]

    @cached_property
    def points(self) -> Floats:
        return self._queries.places.points[self.poi]

    @cached_property
    def local_time(self) -> Ints:
        return self.checkins.local_time

    @cached_property
    def hop_km(self) -> Floats:
        """From the step before, or 0."""
        steps = np.arange(len(self))
        return self.km_between(steps, steps - (self.position > 0))

    @cached_property
    def gap_hours(self) -> Floats:
        """Since the step before, or 0."""
        return np.diff(self.time, prepend=0) * (self.position > 0) / HOUR

    @cached_property
    def chains(self) -> Chains:
        return Chains(np.where(self.position > 0, np.arange(len(self)) - 1, -1))

    @cached_property
    def read(self) -> Pairs:
        """Each query with the steps that it reads."""
        return Pairs.spans(self.first, self.reach)

    @cached_property
    def earlier(self) -> Pairs:
        """Each step with those of its window up to itself."""
        return Pairs.spans(self.starts[self.window], self.position + 1)

    def km_from_last(self, pairs: Pairs) -> Floats:
        """For pairs of a query and a step, how far that is from the query's latest check-in."""
        return self.km_between(self.last[pairs.owner], pairs.columns)

    def km_between(self, steps: Ints, others: Ints) -> Floats:
        km = paired_km(self.points[steps], self.points[others])
        return np.nan_to_num(km, copy=False, nan=UNKNOWN_KM) * (self.poi[steps] != self.poi[others])

    def km_to(self, steps: Ints, pois: int, candidates: Ints | None) -> Floats:
        """From each of these steps to its row of candidates, or to the first `pois` places."""
        km = km_to(self.points[steps], self._queries.places.points[:pois], candidates)
        unlocated = np.flatnonzero(np.isnan(self.points[steps, 0]))
        others = np.arange(pois) if candidates is None else candidates[unlocated]
        km[unlocated] *= others != self.poi[steps[unlocated], None]
        return km


def past_and_today(queries: Queries, window: int) -> Ints:
    """A reach of the latest local day and, before it, between half of `window` and all of it."""
    today = queries.day_lengths()
    return anchored(queries.lengths - today + 1, window) + today - 1
