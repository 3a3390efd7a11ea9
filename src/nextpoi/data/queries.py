"""A batch of "where next?" questions, and the only ways a model may read their histories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nextpoi.data.arrays import (
    UNKNOWN,
    Bools,
    Ints,
    changes,
    freeze,
    ranges,
    read_only,
    starts_of,
)
from nextpoi.data.clock import DAY, MINUTE, offset_min_at
from nextpoi.data.kernels import kernel
from nextpoi.data.log import Checkins, Log
from nextpoi.data.places import Places
from nextpoi.data.visits import are_visited, count_visits

LONGEST_DAY = 64


@dataclass(frozen=True, eq=False)
class Eligibility:
    """Whether each place may be offered to someone who has not been there, and to one who has."""

    if_new: Bools
    if_visited: Bools

    def __post_init__(self) -> None:
        freeze(self)

    @classmethod
    def everything(cls, places: int) -> Self:
        return cls(np.ones(places, bool), np.ones(places, bool))


class Spans(NamedTuple):
    """Queries as plain read-only arrays, for a compiled kernel.

    A kernel reads `poi`, `time` and `offset_min` from a query's `start` up to its `end` and nowhere
    else, which the leak check holds it to. `at` means nothing where `timed` is false.
    """

    poi: Ints
    time: Ints
    offset_min: Ints
    user: Ints
    start: Ints
    end: Ints
    timed: Bools
    at: Ints
    at_offset_min: Ints

    @classmethod
    def of(cls, *arrays: Any) -> Self:
        """With fixed types, so that a kernel is compiled once."""
        types = np.int32, np.int64, np.int16, np.int32, np.int64, np.int64, bool, np.int64, np.int16
        return cls(*map(read_only, arrays, types))

    def take(self, which: Ints | slice) -> "Spans":
        return Spans.of(*self[:3], *(array[which] for array in self[3:]))


@dataclass(frozen=True, eq=False)
class Queries:
    """Each query is a user, a history and perhaps a time; all share a filter and `k`.

    Histories are spans of one shared array, so a query costs a few numbers however long its past.
    Users and places that the model was fitted on come first. A higher number is one that it has
    never seen, and so is a `user` of -1.
    """

    user: Ints
    places: Places
    eligibility: Eligibility
    _checkins: Checkins
    _start: Ints
    _end: Ints
    at: Ints | None = None
    at_offset_min: Ints | None = None
    k: int = 20

    @classmethod
    def before(
        cls, log: Log, rows: Ints, eligibility: Eligibility | None = None, time_given: bool = False
    ) -> "Queries":
        """The questions that these rows answer: each history ends just before its row."""
        user = log.user[rows]
        eligibility = eligibility or Eligibility.everything(len(log.places))
        queries = cls(user, log.places, eligibility, log.checkins, log.starts[user], rows)
        if not time_given:
            return queries
        return queries.asked_at(log.checkins.time[rows], list(log.zones), log.commonest_zone)

    @classmethod
    def joined(cls, parts: Sequence["Queries"]) -> "Queries":
        """Single queries that share their places, filter and `k`, as one batch."""
        if len(parts) == 1:
            return parts[0]
        histories = [part.history(0) for part in parts]
        starts = starts_of(np.array([*map(len, histories)]))
        names = ["user", *["at", "at_offset_min"] * (parts[0].at is not None)]
        each = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        rows = Checkins.joined(histories)
        return replace(parts[0], _checkins=rows, _start=starts[:-1], _end=starts[1:], **each)  # type: ignore[arg-type]

    def asked_at(self, at: Ints, zones: list[str], default_zone: str) -> "Queries":
        """Add request times, local to the zone of each history's latest check-in.

        The offset of the check-in being predicted is never used: it would tell where that is.
        """
        names = [*zones, default_zone]
        latest = self._last(self._checkins.zone).tolist()
        offsets = (offset_min_at(t, names[z]) for t, z in zip(at.tolist(), latest, strict=True))
        return replace(self, at=at, at_offset_min=np.fromiter(offsets, np.int16))

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, which: Ints | slice) -> "Queries":
        return replace(
            self,
            user=self.user[which],
            _start=self._start[which],
            _end=self._end[which],
            at=None if self.at is None else self.at[which],
            at_offset_min=None if self.at_offset_min is None else self.at_offset_min[which],
        )

    @property
    def lengths(self) -> Ints:
        return self._end - self._start

    def history(self, query: int) -> Checkins:
        """A read-only view of one query's check-ins, oldest first."""
        return self._checkins[self._start[query] : self._end[query]]

    def spans(self) -> Spans:
        rows, zeros = self._checkins, np.zeros(len(self), np.int64)
        at = (zeros, zeros) if self.at is None else (self.at, self.at_offset_min)
        timed = np.full(len(self), self.at is not None)
        return Spans.of(
            rows.poi, rows.time, rows.offset_min, self.user, self._start, self._end, timed, *at
        )

    def last_poi(self) -> Ints:
        """Each history's latest place, or -1 if it is empty."""
        return self._last(self._checkins.poi)

    def _last(self, column: Ints) -> Ints:
        values = np.full(len(self), UNKNOWN, column.dtype)
        has_history = self.lengths > 0
        values[has_history] = column[self._end[has_history] - 1]
        return values

    def last_day(self, longest: int = LONGEST_DAY) -> tuple[Ints, Checkins]:
        """The starts of each history's latest local day, and those check-ins, end to end."""
        return self.latest(self.day_lengths(longest))[:2]

    def day_lengths(self, longest: int = LONGEST_DAY) -> Ints:
        """How many check-ins each history's latest local day has."""
        return _last_day_lengths(self.spans(), longest)

    def latest(self, reach: Ints, shared: bool = False) -> tuple[Ints, Checkins, Ints]:
        """Each history's latest `reach` check-ins: the windows' starts, their rows, whose is which.

        With `shared`, neighbouring queries that reach back to the same check-in get one window, as
        long as the longest of them needs. Each must then read only its own first `reach` rows.
        """
        first = self._end - reach
        opens = changes(first) if shared else np.ones(len(self), bool)
        lengths = np.maximum.reduceat(reach, np.flatnonzero(opens)) if shared else reach
        rows = ranges(first[opens], lengths)
        return starts_of(lengths), self._checkins[rows], np.cumsum(opens, dtype=np.int64) - 1

    def visits(
        self,
        *,
        latest: int | None = None,
        half_life_days: float = np.inf,
        pois: int | None = None,
    ) -> csr_array:
        """How often each history holds each place, as sparse queries by places.

        Args:
            latest: Count only this many check-ins at the end of each history.
            half_life_days: Halve a visit for every such span before the latest check-in.
            pois: Leave out places from this number on, such as those that a model has not seen.
        """
        start = self._start if latest is None else np.maximum(self._start, self._end - latest)
        width = len(self.places) if pois is None else pois
        spans = self.spans()
        arrays = count_visits(
            spans.poi,
            spans.time,
            read_only(start, np.int64),
            spans.end,
            width,
            half_life_days * DAY,
        )
        return csr_array(arrays, shape=(len(self), width))

    @cached_property
    def visited(self) -> tuple[Ints, Ints]:
        """The distinct (query, place) pairs in the histories."""
        return self.visits().tocoo().coords

    def allows(self, pois: Ints) -> Bools:
        """Whether the filter passes each entry of `pois`, which is queries by candidates."""
        spans, asked = self.spans(), read_only(pois, np.int32)
        visited = are_visited(spans.poi, spans.start, spans.end, asked, len(self.places))
        rule = self.eligibility
        return (pois != UNKNOWN) & np.where(visited, rule.if_visited[pois], rule.if_new[pois])


@kernel()
def _last_day_lengths(spans: Spans, longest: int) -> Ints:
    lengths = np.zeros(len(spans.end), np.int64)
    for query, end in enumerate(spans.end):
        for row in range(end - 1, max(spans.start[query], end - longest) - 1, -1):
            day = (spans.time[row] + spans.offset_min[row] * MINUTE) // DAY
            if day != (spans.time[end - 1] + spans.offset_min[end - 1] * MINUTE) // DAY:
                break
            lengths[query] += 1
    return lengths
