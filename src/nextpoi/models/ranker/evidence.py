"""Candidates and their features, for training, evaluation, serving and explanations alike."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints, read_only
from nextpoi.data.log import Log
from nextpoi.data.places import Places
from nextpoi.data.queries import Spans
from nextpoi.models.ranker.atlas import FAVOURITES, Atlas
from nextpoi.models.ranker.candidates import Candidates
from nextpoi.models.ranker.crowd import Crowd
from nextpoi.models.ranker.discovery import Discoveries, discover
from nextpoi.models.ranker.distances import anchors_of, measure_distances
from nextpoi.models.ranker.features import PLACE, as_matrix, record_type
from nextpoi.models.ranker.habits import habits_of
from nextpoi.models.ranker.standing import measure_standing

_ATLASES_KEPT = 4
_PLACE = record_type(*PLACE)


class Index:
    """All that the ranker counts in a log. None of it is learned, so it can be made again."""

    def __init__(self, log: Log) -> None:
        self.crowd, self._points = Crowd.of(log), log.places.points
        self.visitors = np.diff(self.crowd.visitor_starts)
        self.everything = read_only(np.ones(len(log.places), bool))
        self.atlas = Atlas(self.visitors > 0, self.visitors, self._points)
        self._filtered: dict[bytes, Atlas] = {}

    def atlas_of(self, among: Bools) -> Atlas:
        """A few are kept, as most requests share their filter with an earlier one."""
        among = among[: len(self.visitors)]
        key = np.packbits(among).tobytes()
        if (atlas := self._filtered.get(key)) is None:
            atlas = Atlas(among, self.visitors, self._points)
            self._filtered = dict([*self._filtered.items(), (key, atlas)][-_ATLASES_KEPT:])
        return atlas


class Described(NamedTuple):
    """`values` has a row of features for each entry of `candidates`."""

    candidates: Candidates
    values: Floats


class Evidence:
    """About one batch of queries. A place's features never depend on the other candidates."""

    def __init__(self, index: Index, spans: Spans, places: Places) -> None:
        self.index, self.spans, self.places = index, spans, places
        self._points = read_only(places.points, np.float64)
        self._category = read_only(places.category.codes, np.int32)
        self.habits = habits_of(spans, self._points, self._category)

    def about(self, which: Ints) -> "Evidence":
        return Evidence(self.index, self.spans.take(which), self.places)

    @cached_property
    def context(self) -> Floats:
        return self.habits.context()

    def own_places(self, entries: Ints | None = None) -> Described:
        """All of the users' own places, or these of `habits.own`, as queries by entries."""
        habits = self.habits
        return self._described(
            habits.own, [as_matrix(habits.tally), as_matrix(habits.absence)], entries
        )

    def new_places(self, found: Discoveries, entries: Ints | None = None) -> Described:
        return self._described(found.new, [as_matrix(found.links)], entries)

    def seeds(self, atlas: Atlas) -> Ints:
        return atlas.seeds(anchors_of(self.habits, self._points, FAVOURITES), self._points)

    def discover(
        self, seeds: Candidates | None = None, allowed: Bools | None = None
    ) -> Discoveries:
        """By default, the likeliest new places whatever the filter."""
        crowd = self.index.crowd
        if seeds is None:
            near = self.seeds(self.index.atlas)
            # A place that only the user's later check-ins put in the log would give them away.
            alone = (self.index.visitors[near] == 1) & (
                crowd.visitors.take(crowd.visitor_starts[near], mode="clip")
                == self.spans.user[:, None]
            )
            seeds = Candidates.of_rows(np.where(alone, UNKNOWN, near))
        allowed = self.index.everything if allowed is None else allowed
        return discover(self.spans, self.habits, crowd, seeds, allowed)

    def _described(
        self, listed: Candidates, known: list[Floats], entries: Ints | None
    ) -> Described:
        if entries is not None:
            listed = Candidates.of_rows(np.append(listed.pois, UNKNOWN)[entries])
            known = [_rows(values, entries.ravel()) for values in known]
        records = np.full((len(listed.pois), len(PLACE)), np.nan, np.float32).view(_PLACE)[:, 0]
        measure_distances(listed, self.habits, self._points, records)
        measure_standing(listed, self.spans, self.habits, self.index.crowd, self._category, records)
        return Described(listed, np.hstack((*known, as_matrix(records))))


def _rows(values: Floats, entries: Ints) -> Floats:
    """Any row will do for the padding."""
    if not len(values):
        return np.zeros((len(entries), values.shape[1]), values.dtype)
    return values.take(entries, axis=0, mode="clip")
