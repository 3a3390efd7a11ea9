"""A model with a store's check-ins on top of its own histories."""

from array import array
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Ints
from nextpoi.data.deletions import key_of, numbers_by_key
from nextpoi.data.log import Checkins
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.recommender.histories import Pasts, merged
from nextpoi.recommender.recommender import Recommender
from nextpoi.recommender.requests import QueryMaker
from nextpoi.store import Position, Store, Visit

_TYPES = np.int32, np.int64, np.int16, np.int16


@dataclass(slots=True)
class _Trail:
    """One user's live check-ins, four numbers to each.

    `new_places` has the number, position, category and name of each place that the model lacks.
    They are this user's own, since another may mean somewhere else by `home`.
    """

    rows: "array[int]" = field(default_factory=lambda: array("q"))
    new_places: dict[str, list[Any]] = field(default_factory=dict)


class _LivePasts(Pasts):
    """A live check-in changes its own user's answers alone, as one sent with a request does."""

    def __init__(self, recommender: Recommender) -> None:
        super().__init__(recommender.log)
        self.hidden: set[int] = set()
        self._trails: dict[str, _Trail] = {}
        self._users_by_key: dict[str, str] = {}

    def add(self, visit: Visit) -> None:
        if (trail := self._trails.get(visit.user)) is None:
            trail = self._trails[visit.user] = _Trail()
            self._users_by_key[key_of(visit.user)] = visit.user
        if (poi := self.log.places.ids.number(visit.poi)) == UNKNOWN:
            told: list[Any] = [len(self.log.places) + len(trail.new_places), *visit[-4:]]
            held = zip(trail.new_places.get(visit.poi, told), told, strict=True)
            trail.new_places[visit.poi] = [new if old is None else old for old, new in held]
            poi = trail.new_places[visit.poi][0]
        self.zones = self.zones.extended([visit.zone])
        trail.rows.extend((poi, visit.time, visit.offset_min, self.zones.number(visit.zone)))

    def drop(self, key: str) -> None:
        if key in self._users_by_key:
            del self._trails[self._users_by_key.pop(key)]

    def visitors_of(self, pois: Ints) -> list[str]:
        wanted = set(pois.tolist())
        return [
            user for user, trail in self._trails.items() if not wanted.isdisjoint(trail.rows[::4])
        ]

    def live_checkins(self, user: str) -> int:
        return len(self._trails[user].rows) // 4 if user in self._trails else 0

    def users(self) -> Iterable[str]:
        yield from (user for n, user in enumerate(self.log.users) if user and n not in self.hidden)
        yield from (user for user in self._trails if self.number(user) == UNKNOWN)

    def number(self, user: str | None) -> int:
        return UNKNOWN if (number := super().number(user)) in self.hidden else number

    def rows(self, user: str | None) -> Checkins:
        held = super().rows(user)
        if user is None or user not in self._trails:
            return held
        columns = np.frombuffer(self._trails[user].rows, np.int64).reshape(-1, 4).T
        return merged(held, Checkins(*map(np.ndarray.astype, columns, _TYPES)))

    def places(self, user: str | None) -> Places:
        if user is None or user not in self._trails or not (new := self._trails[user].new_places):
            return self.log.places
        _, lat, lon, category, name = zip(*new.values(), strict=True)
        bare = replace(
            Places.bare(Vocabulary(new)), lat=np.array(lat, float), lon=np.array(lon, float)
        )
        return self.log.places.extended(
            replace(bare, category=Labels.of(category), name=Labels.of(name))
        )


class Live:
    """For one thread at a time. Its answers follow from the model file and the store alone.

    Attributes:
        kept_answers: For whoever answers from this. Any change but a check-in empties it.
    """

    def __init__(self, recommender: Recommender, store: Store) -> None:
        self.recommender, self._store, self._seen = recommender, store, Position()
        self.kept_answers: OrderedDict[Any, bytes] = OrderedDict()
        self._numbers: dict[str, int] | None = None
        self.catch_up()

    def catch_up(self) -> None:
        """Take in what any worker has stored since the last time."""
        now, seen = self._store.position(), self._seen
        if now == seen:
            return
        self._seen = Position()  # if this fails half-way, the next time starts afresh
        if now.identity != seen.identity or now.sequence < seen.sequence:
            self.pasts, seen = _LivePasts(self.recommender), Position()
            self._ask_anew()
        if now.last_deletion > seen.sequence:
            self._delete(self._store.deletions(seen.sequence), seen.sequence)
        for visit in self._store.visits(seen.sequence, now.sequence):
            self.pasts.add(visit)
        self._seen = now

    def _delete(self, keys: frozenset[str], up_to: int) -> None:
        recommender, pasts = self.recommender, self.pasts
        self._numbers = held = self._numbers or numbers_by_key(recommender.log)
        for key in keys:
            pasts.drop(key)
        gone = [held[key] for key in keys & held.keys() if recommender.log.users[held[key]]]
        pasts.hidden.update(gone)
        if 0 < len(gone) < recommender.log.users.count_in_use():  # a model cannot be left empty
            recommender.remove(gone)
            pasts.log = recommender.log
            # Others may since have been, live, to a place that the model has now let go.
            blanked = np.flatnonzero(recommender.log.poi_counts() == 0)
            for user in pasts.visitors_of(blanked):
                pasts.drop(key_of(user))
                for visit in self._store.visits(0, up_to, user):
                    pasts.add(visit)
        self._ask_anew()

    def _ask_anew(self) -> None:
        recommender = self.recommender
        left = (name for n, name in enumerate(recommender.log.users) if n not in self.pasts.hidden)
        # Where every user is deleted the model is left as it was, and none of its places is shown.
        public = recommender.public & (any(left) or not recommender.training.has_histories)
        self.maker = QueryMaker(self.pasts, public, recommender.training.time_given)
        self.kept_answers.clear()
