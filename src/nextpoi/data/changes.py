"""Adding check-ins to a log and removing a user from it, without changing anyone's number."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nextpoi.data.arrays import Bools, Ints, changes, starts_of
from nextpoi.data.log import Checkins, Log, sorted_rows
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Change:
    """A log before and after, and the users whose rows differ. Numbers mean the same in both."""

    before: Log
    after: Log
    users: Ints

    def touched(self) -> tuple[Log, Log]:
        """Those users' rows alone, before and after, both numbered as `after` is."""
        before, after = (
            _with_rows(self.after, log, np.isin(log.user, self.users))
            for log in (self.before, self.after)
        )
        return before, after


def renumbered(sent: Log, places: Places, zones: Vocabulary) -> Checkins:
    """The check-ins of `sent`, in the numbers of these places and zones, which hold its own."""
    return replace(
        sent.checkins,
        poi=places.ids.numbers(sent.places.ids)[sent.checkins.poi],
        zone=zones.numbers(sent.zones)[sent.checkins.zone].astype(np.int16),
    )


def not_yet_held(held: tuple[Ints, ...], sent: tuple[Ints, ...]) -> Bools:
    """Which sent rows to add so that each key has the larger of its two multiplicities."""
    columns = [np.concatenate(pair) for pair in zip(held, sent, strict=True)]
    order = np.lexsort(columns)
    opens, is_held = changes(*(column[order] for column in columns)), order < len(held[0])
    key = np.cumsum(opens) - 1
    # Within a key the held rows come first, and each cancels one of the sent rows after them.
    nth = np.arange(len(order)) - np.flatnonzero(opens)[key]
    is_new = np.empty(len(order), bool)
    is_new[order] = nth >= 2 * np.bincount(key, is_held)[key]
    return is_new[len(held[0]) :]


def adding(
    log: Log, sent: Log | None, listed: Places | None, is_home: Callable[[str], bool]
) -> Change:
    """New rows follow held ones at the same instant. `listed` corrects the places that it holds."""
    places = log.places if listed is None else log.places.revised(listed, is_home, insist=True)
    if sent is None:
        return Change(log, replace(log, places=places), np.empty(0, np.int32))
    sent = sent.take(sent.chronological)
    users, zones = log.users.extended(sent.users), log.zones.extended(sent.zones)
    places = places.revised(sent.places, is_home, insist=False).extended(sent.places)
    sender, rows = users.numbers(sent.users)[sent.user], renumbered(sent, places, zones)
    theirs = np.isin(log.user, sender)
    held = log.user[theirs], log.checkins.poi[theirs], log.checkins.time[theirs]
    new = np.flatnonzero(not_yet_held(held, (sender, rows.poi, rows.time)))
    new = new[np.argsort(sent.sequence[new])]

    user, checkins = np.append(log.user, sender[new]), Checkins.joined((log.checkins, rows[new]))
    arrival = np.append(log.chronological, len(log) + np.arange(len(new)))
    order, sequence, starts = sorted_rows(user[arrival], checkins.time[arrival], len(users))
    after = Log(users, places, zones, starts, checkins[arrival[order]], sequence, source=log.source)
    return Change(log, after, np.unique(sender[new]))


def removing(log: Log, gone: list[int]) -> Change:
    """The users' ids are blanked, and so is every place that no one else has been to."""
    after = _with_rows(log, log, ~np.isin(log.user, gone))
    users, places = log.users.blanked(gone), log.places.blanked(after.poi_counts() == 0)
    zones = log.zones.blanked(np.setdiff1d(np.arange(len(log.zones)), after.checkins.zone))
    sequence = np.argsort(after.chronological)  # gaps would tell when the user checked in
    after = replace(after, users=users, places=places, zones=zones, sequence=sequence)
    return Change(log, after, np.array(gone))


def _with_rows(numbering: Log, log: Log, keep: Bools) -> Log:
    starts = starts_of(np.bincount(log.user[keep], minlength=len(numbering.users)))
    rows = {"checkins": log.checkins[keep], "sequence": log.sequence[keep]}
    return replace(numbering, starts=starts, trajectory=None, part=None, **rows)  # type: ignore[arg-type]
