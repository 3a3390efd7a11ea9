"""The check-in log: arrays sorted by user and then time, with each user's offset into them."""

import hashlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from nextpoi.data.arrays import (
    Bools,
    Ints,
    changes,
    freeze,
    in_order_of_appearance,
    renumber,
    stable_order,
    starts_of,
)
from nextpoi.data.clock import DAY, MINUTE, to_iso
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.tables import worded_sizes

Made = TypeVar("Made")
_MOST_DERIVED = 6


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True, eq=False)
class Checkins:
    """Columns of check-ins. `time` is in microseconds, UTC; `zone` indexes a log's `zones`."""

    poi: Ints
    time: Ints
    offset_min: Ints
    zone: Ints

    def __post_init__(self) -> None:
        freeze(self)

    def __len__(self) -> int:
        return len(self.poi)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Checkins":
        return Checkins(self.poi[rows], self.time[rows], self.offset_min[rows], self.zone[rows])

    @classmethod
    def joined(cls, parts: Iterable["Checkins"]) -> "Checkins":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def local_time(self) -> Ints:
        """What the clock on the wall showed, in microseconds."""
        return self.time + self.offset_min.astype(np.int64) * MINUTE


@dataclass(frozen=True)
class Source:
    """What a reader understood, assumed and set aside.

    Attributes:
        zoneless_as: How times without a zone were read, if that was the user's to say.
        details: The format, encoding and time format.
        in_parts: Whether it came as separate training, validation and test tables.
        deletions: Those of a live store that it was read from.
    """

    name: str = "the log"
    columns: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    set_aside: dict[str, int] = field(default_factory=dict)
    zoneless_as: Literal["UTC", "local"] | None = None
    details: dict[str, str] = field(default_factory=dict)
    in_parts: bool = False
    deletions: frozenset[str] = frozenset()


def sorted_rows(user: Ints, time: Ints, users: int) -> tuple[Ints, Ints, Ints]:
    """The order that makes rows a log, and that log's `sequence` and `starts`."""
    starts = starts_of(np.bincount(user, minlength=users))
    if (time[1:] >= time[:-1]).all():
        sequence = stable_order(user)
        return sequence, sequence, starts
    oldest_first = stable_order(time)
    sequence = stable_order(user[oldest_first])
    return oldest_first[sequence], sequence, starts


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """User `u` has rows `starts[u]` up to `starts[u + 1]`, oldest first.

    `sequence` orders all rows by time, with equal times in file order. `trajectory` and `part`
    hold a file's own trajectories and split, if it has them.
    """

    users: Vocabulary
    places: Places
    zones: Vocabulary
    starts: Ints
    checkins: Checkins
    sequence: Ints
    trajectory: Labels | None = None
    part: Ints | None = None
    source: Source = field(default_factory=Source)

    def __post_init__(self) -> None:
        freeze(self)

    def __len__(self) -> int:
        return len(self.checkins)

    def __repr__(self) -> str:
        return "\n".join((f"Log({worded_sizes(self.sizes())})", *self.source.notes))

    @cached_property
    def user(self) -> Ints:
        """Each row's user."""
        return np.repeat(np.arange(len(self.users), dtype=np.int32), np.diff(self.starts))

    @property
    def position(self) -> Ints:
        """How many check-ins of the same user come before each row."""
        return np.arange(len(self)) - self.starts[self.user]

    @property
    def chronological(self) -> Ints:
        """The rows, oldest first."""
        return stable_order(self.sequence)

    @cached_property
    def is_first_visit(self) -> Bools:
        """Whether each row's user had never been to its place before."""
        by_poi = stable_order(self.checkins.poi)
        first = np.empty(len(self), bool)
        first[by_poi] = changes(self.checkins.poi[by_poi], self.user[by_poi])
        return first

    @cached_property
    def commonest_zone(self) -> str:
        return self.zones[int(np.bincount(self.checkins.zone).argmax())]

    @cached_property
    def poi_zone(self) -> Ints:
        """The zone of each place's first row, if it has one."""
        zones = np.zeros(len(self.places), self.checkins.zone.dtype)
        pois, first = np.unique(self.checkins.poi, return_index=True)
        zones[pois] = self.checkins.zone[first]
        return zones

    @cached_property
    def digest(self) -> str:
        """Equal for two logs that give a model the same rows and places."""
        places, digest = self.places, hashlib.sha256()
        arrays = self.starts, self.sequence, *vars(self.checkins).values(), places.lat, places.lon
        for array in (*arrays, places.category.codes, places.region.codes, places.marked_public):
            digest.update(np.ascontiguousarray(array).data)
        digest.update(repr([*self.zones, *places.category.vocabulary]).encode())
        return digest.hexdigest()

    def derived(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """A graph or the like, made once for all the seeds and variants that use this log."""
        held = vars(self).setdefault("_derived", {})
        held[key] = held.pop(key) if key in held else make()
        if len(held) > _MOST_DERIVED:
            del held[next(iter(held))]
        return held[key]

    def opens_day(self) -> Bools:
        """Whether each row is its user's first on a local calendar day."""
        return changes(self.user, self.checkins.local_time // DAY)

    def distinct_rows(self) -> Ints:
        """The rows that repeat no earlier row's user, place and instant."""
        moment = np.cumsum(changes(self.user, self.checkins.time))
        return np.unique(moment * len(self.places) + self.checkins.poi, return_index=True)[1]

    def poi_counts(self) -> Ints:
        return np.bincount(self.checkins.poi, minlength=len(self.places))

    def poi_visitors(self) -> Ints:
        return np.bincount(self.checkins.poi[self.is_first_visit], minlength=len(self.places))

    def take(self, rows: Ints) -> "Log":
        """A log of these rows alone, with users and places numbered as they appear in `rows`."""
        users = in_order_of_appearance(self.user[rows], len(self.users))
        pois = in_order_of_appearance(self.checkins.poi[rows], len(self.places))
        rows = np.sort(rows)
        user = renumber(self.user[rows], users, len(self.users))
        rows = rows[stable_order(user)]
        checkins = self.checkins[rows]
        return replace(
            self,
            users=self.users.take(users),
            places=self.places.take(pois),
            starts=starts_of(np.bincount(user, minlength=len(users))),
            checkins=replace(checkins, poi=renumber(checkins.poi, pois, len(self.places))),
            sequence=self.sequence[rows],
            trajectory=None if self.trajectory is None else self.trajectory.take(rows),
            part=None if self.part is None else self.part[rows],
        )

    def where(self, keep: Bools) -> "Log":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def sizes(self) -> dict[str, int]:
        users, pois = self.users.count_in_use(), self.places.ids.count_in_use()
        return {"checkins": len(self), "users": users, "pois": pois}

    def summary(self) -> dict[str, Any]:
        """What `nextpoi inspect` shows."""
        time = self.checkins.time
        return {
            **self.sizes(),
            "first": to_iso(time.min()),
            "last": to_iso(time.max()),
            "categories": len(self.places.category.vocabulary),
            "pois_without_coordinates": int(np.isnan(self.places.lat).sum()),
            "revisit_share": float(1 - self.is_first_visit.mean()),
            "duplicates": len(self) - len(self.distinct_rows()),
            "commonest_zone": self.commonest_zone,
            **self.source.details,
            "columns": self.source.columns,
            "set_aside": self.source.set_aside,
            "notes": list(self.source.notes),
        }
