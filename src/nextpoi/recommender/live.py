"""A model with a store's check-ins on top of its own histories."""

from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nextpoi.data.arrays import UNKNOWN
from nextpoi.data.deletions import deleted_users
from nextpoi.data.log import Checkins, Log
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.requests import Record, read_records
from nextpoi.recommender.histories import Pasts, merged
from nextpoi.recommender.recommender import Recommender
from nextpoi.recommender.requests import QueryMaker
from nextpoi.store import Position, Store, Visit


def read_visits(
    records: Sequence[Record], options: ReadOptions, known: Log
) -> tuple[list[Visit], list[str]]:
    """Under the rules of a file, in the order given. Also gives notes on what was assumed."""
    numbered = [record | {"trajectory": str(number)} for number, record in enumerate(records)]
    log = read_records(numbered, options, known, "the check-ins")
    if log is None or log.trajectory is None:
        return [], []
    visits, places, rows = {}, log.places, log.checkins
    for row, (poi, time, offset, zone) in enumerate(
        zip(*(c.tolist() for c in vars(rows).values()), strict=True)
    ):
        about: Any = *places.position(poi), places.category[poi], places.name[poi]
        visits[log.trajectory[row]] = Visit(
            log.users[log.user[row]], places.ids[poi], time, offset, log.zones[zone], *about
        )
    return [visits[record["trajectory"]] for record in numbered], list(log.source.notes)


class _LivePasts(Pasts):
    """A live check-in changes its own user's answers alone, as one sent with a request does."""

    def __init__(self, log: Log, hidden: set[int]) -> None:
        super().__init__(log)
        self._hidden = hidden
        self._rows: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        # For each place that the model lacks: its number, position, category and name.
        self._new: dict[str, list[Any]] = {}
        self._is_stale = False

    def add(self, visit: Visit) -> None:
        if (poi := self.log.places.ids.number(visit.poi)) == UNKNOWN:
            told: list[Any] = [len(self.log.places) + len(self._new), *visit[-4:]]
            held = self._new.get(visit.poi)
            self._new[visit.poi] = [
                t if h is None else h for h, t in zip(held or told, told, strict=True)
            ]
            poi, self._is_stale = (held or told)[0], self._is_stale or held != self._new[visit.poi]
        self.zones = self.zones.extended([visit.zone])
        self._rows[visit.user].extend(
            (poi, visit.time, visit.offset_min, self.zones.number(visit.zone))
        )

    def settle(self) -> bool:
        """Whether the places changed."""
        if changed := self._is_stale:
            _, lat, lon, category, name = zip(*self._new.values(), strict=True)
            about: Any = {"lat": np.array(lat, float), "lon": np.array(lon, float)}
            new = replace(
                Places.bare(Vocabulary(self._new)),
                category=Labels.of(category),
                name=Labels.of(name),
                **about,
            )
            self.places, self._is_stale = self.log.places.extended(new), False
        return changed

    def live_checkins(self, user: str) -> int:
        return len(self._rows.get(user, ())) // 4

    def users(self) -> Iterable[str]:
        yield from (
            user
            for number, user in enumerate(self.log.users)
            if user and number not in self._hidden
        )
        yield from (user for user in self._rows if self.number(user) == UNKNOWN)

    def number(self, user: str | None) -> int:
        return UNKNOWN if (number := super().number(user)) in self._hidden else number

    def rows(self, user: str | None) -> Checkins:
        held = super().rows(user)
        if user is None or user not in self._rows:
            return held
        columns = np.frombuffer(self._rows[user], np.int64).reshape(-1, 4).T
        return merged(
            held,
            Checkins(*map(np.ndarray.astype, columns, (np.int32, np.int64, np.int16, np.int16))),
        )


class Live:
    """For one thread at a time. Its answers follow from the model file and the store alone."""

    def __init__(self, recommender: Recommender, store: Store) -> None:
        self.recommender, self._store, self._seen = recommender, store, Position()
        self.catch_up()

    def catch_up(self) -> None:
        """Take in what any worker has stored since the last time."""
        now, seen = self._store.position(), self._seen
        if now == seen:
            return
        self._seen = Position()  # if this fails half-way, the next time starts afresh
        is_later = now.sequence > seen.sequence
        if not is_later or now._replace(sequence=seen.sequence) != seen:
            self._start_afresh()
            seen = Position()
        for visit in self._store.visits(seen.sequence, now.sequence):
            self.pasts.add(visit)
        if self.pasts.settle():
            self.kept_answers.clear()
        self._seen = now

    def _start_afresh(self) -> None:
        recommender = self.recommender
        gone = deleted_users(recommender.log, self._store.deletions())
        if 0 < len(gone) < recommender.log.users.count_in_use():  # a model cannot be left empty
            recommender.remove(gone)
        # For whoever answers from this. It is emptied by any change but a plain check-in.
        self.kept_answers: OrderedDict[Any, bytes] = OrderedDict()
        self.pasts = _LivePasts(recommender.log, set(gone))
        self.maker = QueryMaker(self.pasts, recommender.public, recommender.training.time_given)
