"""What a model keeps in place of its log when it is saved without histories."""

import numpy as np

from nextpoi.data.arrays import Bools, ranges, starts_of
from nextpoi.data.changes import Change
from nextpoi.data.clock import DAY, HOUR
from nextpoi.data.log import Checkins, Log
from nextpoi.data.vocabulary import Vocabulary
from nextpoi.errors import DataError

_WEEK = 7 * DAY


def without_histories(log: Log, public: Bools) -> Change:
    """Stand-in rows, made from just each public place's zone, visitors and counts by hour of week.

    A place's check-ins are dealt in turn to nameless visitors who have been nowhere else, so counts
    come out as before while no two places are linked. Private places and all users are blanked.
    """
    kept = public[log.checkins.poi]
    if not kept.any():
        raise DataError("Every place is private, so nothing would be left without the histories.")
    hour_of_week = log.checkins.local_time[kept] % _WEEK // HOUR
    poi, hour = np.divmod(np.sort(log.checkins.poi[kept] * np.int64(168) + hour_of_week), 168)
    counts, visitors = log.poi_counts() * public, log.poi_visitors() * public
    visitor = starts_of(visitors)[poi] + ranges(np.zeros_like(counts), counts) % visitors[poi]
    order, time = (
        np.argsort(visitor, kind="stable"),
        (log.checkins.time.max() // _WEEK - 1) * _WEEK + hour * HOUR,
    )
    rows = Checkins(poi.astype(np.int32), time, np.zeros(len(poi), np.int16), log.poi_zone[poi])[
        order
    ]
    after = Log(
        users=Vocabulary([""] * (len(log.users) + visitors.sum())),
        places=log.places.blanked(~public),
        zones=log.zones.blanked(np.setdiff1d(np.arange(len(log.zones)), rows.zone)),
        starts=starts_of(np.bincount(len(log.users) + visitor)),
        checkins=rows,
        sequence=np.argsort(np.argsort(rows.time, kind="stable")),
    )
    return Change(log, after, np.arange(len(after.users)))
