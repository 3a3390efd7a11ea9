"""Where a request's history comes from: the rows that are held, and those sent with the request."""

from dataclasses import dataclass, replace

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Ints
from nextpoi.data.changes import not_yet_held, renumbered
from nextpoi.data.log import Checkins, Log
from nextpoi.data.places import Places
from nextpoi.data.queries import Eligibility, Queries
from nextpoi.data.vocabulary import Vocabulary
from nextpoi.errors import DataError, some_of


class Pasts:
    """The check-ins that are held for each user, and the places and zones that they number."""

    def __init__(self, log: Log) -> None:
        self.log, self.zones = log, log.zones

    def places(self, user: str | None) -> Places:
        return self.log.places

    def number(self, user: str | None) -> int:
        return UNKNOWN if user is None else self.log.users.number(user)

    def rows(self, user: str | None) -> Checkins:
        number, starts = self.number(user), self.log.starts
        return self.log.checkins[
            slice(0) if number == UNKNOWN else slice(starts[number], starts[number + 1])
        ]


@dataclass(frozen=True)
class Histories:
    """Spans of `checkins`, one for each of `user`, in a model's numbering grown by anything new."""

    user: Ints
    checkins: Checkins
    start: Ints
    end: Ints
    places: Places
    zones: Vocabulary

    @classmethod
    def of_everyone(cls, log: Log) -> "Histories":
        user = np.flatnonzero(np.diff(log.starts)).astype(np.int32)  # not the forgotten
        return cls(
            user, log.checkins, log.starts[user], log.starts[user + 1], log.places, log.zones
        )

    @classmethod
    def of_one(cls, pasts: Pasts, user: str | None, sent: Log | None) -> "Histories":
        number, checkins, places, zones = (
            pasts.number(user),
            pasts.rows(user),
            pasts.places(user),
            pasts.zones,
        )
        if sent is not None:
            sent = sent.where(sent.user == _sender(sent, user))
            places, zones = places.extended(sent.places), zones.extended(sent.zones)
            checkins = merged(checkins, renumbered(sent, places, zones))
        span = np.array([0]), np.array([len(checkins)])
        return cls(np.array([number], np.int32), checkins, *span, places, zones)

    def until(self, at: Ints) -> "Histories":
        """Keep what each user did up to and including their own instant in `at`."""
        time, spans = self.checkins.time, zip(self.start, self.end, at, strict=True)
        kept = [time[start:end].searchsorted(moment, "right") for start, end, moment in spans]
        return replace(self, end=self.start + np.array(kept))

    def zones_when(self, clock: int, default: str) -> list[str]:
        """The zone that each user was last seen in when their own clock showed this time."""
        rows = np.arange(len(self.checkins))
        last_seen = np.maximum.accumulate(np.where(self.checkins.local_time <= clock, rows, 0))
        return [
            self.zones[self.checkins.zone[max(start, last_seen[end - 1])]]
            if end > start
            else default
            for start, end in zip(self.start.tolist(), self.end.tolist(), strict=True)
        ]

    def queries(self, eligibility: Eligibility, k: int) -> Queries:
        return Queries(
            self.user, self.places, eligibility, self.checkins, self.start, self.end, k=k
        )


def _sender(sent: Log, user: str | None) -> int:
    """Whose rows to take from a history, which may have come with a column of users."""
    if user is not None and user in sent.users:
        return sent.users.number(user)
    if len(sent.users) == 1 and (user is None or "user" not in sent.source.columns):
        return 0
    raise DataError(
        f"{sent.source.name} holds the check-ins of {some_of(list(sent.users))}. "
        "Choose one of them with --user."
    )


def merged(stored: Checkins, sent: Checkins) -> Checkins:
    """Both, in time order. Sending a check-in that is already stored does not count it twice."""
    if len(stored) and sent.time.min() <= stored.time[-1]:
        sent = sent[not_yet_held((stored.poi, stored.time), (sent.poi, sent.time))]
    both = Checkins.joined((stored, sent))
    return both[np.argsort(both.time, kind="stable")]
