"""What everyone does, indexed so that a query can leave its own user out.

With its own user in, a training query would find its answer among the crowd's counts, and the
network would learn to trust a signal that is absent when serving.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import Ints, cross_counts, read_only, stable_order, starts_of
from nextpoi.data.kernels import kernel
from nextpoi.data.log import Log
from nextpoi.models.ranker.rhythm import PERIODS, periods_of

# These bound both one user's sway over the counts and the cost of leaving them out.
_CHECKINS_PER_USER = 2000
_SAMPLES_PER_VISITOR = 3
HAUNTS = 128
# Categories are numbered as they appear, so those past this are rare, and count as missing.
CATEGORIES = 1024


@register_jitable
def kind_of(category: Any) -> Any:
    """A category's number from 1, with 0 for none."""
    return (category + 1) * (category + 1 < CATEGORIES)


class Crowd(NamedTuple):
    """Lists are newest first, and laid end to end under their `starts`.

    Attributes:
        counted_from: Each user's first row that counts. Their last is before `end`.
        nth_latest: For each row, how many later visits its user paid to its place, up to a few.
        samples: For each place, the rows of each visitor's latest few visits.
        visitors: For each place, its users.
        haunts: For each user, their latest distinct places.
    """

    checkins: int
    poi: Ints
    time: Ints
    user: Ints
    period: Ints
    kind: Ints
    nth_latest: Ints
    counted_from: Ints
    end: Ints
    samples: Ints
    sample_starts: Ints
    visitors: Ints
    visitor_starts: Ints
    haunts: Ints
    haunt_starts: Ints
    place_periods: Ints
    category_visitors: Ints
    category_periods: Ints
    category_pairs: Ints

    @classmethod
    def of(cls, log: Log) -> Self:
        poi, user, places = log.checkins.poi, log.user, len(log.places)
        end = log.starts[1:]
        counted_from = np.maximum(log.starts[:-1], end - _CHECKINS_PER_USER)
        nth_latest = _count_later_visits(read_only(poi), counted_from, read_only(end), places)
        counted = nth_latest >= 0
        period = periods_of(log.checkins.local_time)
        kind = kind_of(log.places.category.codes).astype(np.int16)[poi]
        kinds = min(len(log.places.category.vocabulary) + 1, CATEGORIES)

        newest_first = log.chronological[::-1]
        sampled = newest_first[(counted & (nth_latest < _SAMPLES_PER_VISITOR))[newest_first]]
        samples, sample_starts = _grouped(sampled, poi[sampled], places)
        latest = samples[nth_latest[samples] == 0]
        by_user = np.flatnonzero(nth_latest == 0)
        from_end = np.cumsum(np.bincount(user[by_user]))[user[by_user]] - np.arange(len(by_user))
        by_user = by_user[from_end <= HAUNTS]
        follows = np.flatnonzero(counted[:-1] & (user[1:] == user[:-1]))
        crowd = cls(
            checkins=int(counted.sum()),
            poi=poi,
            time=log.checkins.time,
            user=user,
            period=period,
            kind=kind,
            nth_latest=nth_latest,
            counted_from=counted_from,
            end=end,
            samples=samples,
            sample_starts=sample_starts,
            visitors=user[latest],
            visitor_starts=starts_of(np.bincount(poi[latest], minlength=places)),
            haunts=poi[by_user],
            haunt_starts=starts_of(np.bincount(user[by_user], minlength=len(end))),
            place_periods=cross_counts(poi[counted], period[counted], places, PERIODS),
            category_visitors=np.bincount(kind[latest], minlength=kinds),
            category_periods=cross_counts(kind[counted], period[counted], kinds, PERIODS),
            category_pairs=cross_counts(kind[follows], kind[follows + 1], kinds, kinds),
        )
        return cls(crowd.checkins, *map(read_only, crowd[1:]))


def _grouped(values: Ints, groups: Ints, size: int) -> tuple[Ints, Ints]:
    return values[stable_order(groups)], starts_of(np.bincount(groups, minlength=size))


@kernel()
def _count_later_visits(poi: Ints, start: Ints, end: Ints, places: int) -> Ints:
    """-1 for the rows that do not count."""
    nth_latest, later_row = np.full(len(poi), -1, np.int8), np.full(places, -1, np.int64)
    for user in range(len(start)):
        for row in range(end[user] - 1, start[user] - 1, -1):
            later = later_row[poi[row]]
            nth_latest[row] = min(nth_latest[later] + 1, 100) if later >= start[user] else 0
            later_row[poi[row]] = row
    return nth_latest
