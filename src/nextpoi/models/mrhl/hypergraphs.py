"""The three incidence matrices, places by hyperedges (equations 1 to 4)."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from nextpoi.data.arrays import Floats, Ints, kernel, starts_of
from nextpoi.data.clock import HOUR
from nextpoi.data.geometry import neighbours_km
from nextpoi.data.log import Log
from nextpoi.errors import DataError
from nextpoi.models.mrhl.options import MRHLOptions


def hypergraphs(log: Log, options: MRHLOptions, notes: list[str]) -> Iterator[csr_array]:
    """The views that are on, in the cascade's order, one at a time to save memory."""
    if options.frequency:
        yield frequency(log)
    if options.time_decay:
        yield time_decay(log, options.max_pairs_per_user, notes)
    if options.proximity and log.places.has_coordinates:
        yield proximity(log, options.radius_km, options.max_neighbours, notes)
    elif not (options.frequency or options.time_decay):
        raise DataError(
            f"The proximity view needs coordinates, and {log.source.name} has none. "
            "Switch on frequency or time_decay."
        )
    elif options.proximity:
        notes.append("The log has no coordinates, so MRHL runs without its proximity view.")


def frequency(log: Log) -> csr_array:
    """A hyperedge for each user, weighing each place by their visits to it."""
    visits = (np.ones(len(log), np.float32), (log.checkins.poi, log.user))
    return csr_array(visits, shape=(len(log.places), len(log.users)))


def time_decay(log: Log, max_pairs_per_user: int, notes: list[str]) -> csr_array:
    """Row i, column j sums 1 / (1 + ln(1 + hours)) over visits to i and later ones to j."""
    lengths = np.diff(log.starts)
    capped = lengths * (lengths - 1) // 2 > max_pairs_per_user
    if capped.any():
        notes.append(
            f"{capped.sum():,} of {len(lengths):,} users have over {max_pairs_per_user:,} pairs of "
            "check-ins, so only their closest in sequence are linked (max_pairs_per_user)."
        )
    reach = np.where(capped, np.maximum(1, max_pairs_per_user // lengths), lengths)
    follow_until = np.minimum(np.arange(len(log)) + 1 + reach[log.user], log.starts[1:][log.user])
    poi = log.checkins.poi
    by_poi = np.argsort(poi, kind="stable"), starts_of(log.poi_counts())
    arrays = _sum_decayed_pairs(poi, log.checkins.time, follow_until, *by_poi)
    return csr_array(arrays, shape=(len(log.places), len(log.places)))


@kernel()
def _sum_decayed_pairs(
    poi: Ints, time: Ints, follow_until: Ints, rows_by_poi: Ints, poi_starts: Ints
) -> tuple[Floats, Ints, Ints]:
    """Counts each row's entries and then fills them, so the pairs themselves are never stored."""
    places = len(poi_starts) - 1
    starts = np.zeros(places + 1, np.int64)
    last_source = np.full(places, -1)
    for source in range(places):
        starts[source + 1] = starts[source]
        for row in rows_by_poi[poi_starts[source] : poi_starts[source + 1]]:
            for target in poi[row + 1 : follow_until[row]]:
                starts[source + 1] += last_source[target] != source
                last_source[target] = source

    weights, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    sums = np.zeros(places)
    for source in range(places):
        entry = starts[source]
        for row in rows_by_poi[poi_starts[source] : poi_starts[source + 1]]:
            for later in range(row + 1, follow_until[row]):
                if sums[poi[later]] == 0:
                    columns[entry] = poi[later]
                    entry += 1
                sums[poi[later]] += 1 / (1 + np.log(1 + (time[later] - time[row]) / HOUR))
        for entry in range(starts[source], starts[source + 1]):
            weights[entry], sums[columns[entry]] = sums[columns[entry]], 0.0
    return weights, columns, starts


def proximity(log: Log, radius_km: float, max_neighbours: int, notes: list[str]) -> csr_array:
    """Row i, column j is exp(-km²) if j lies within the radius of i."""
    matrix, capped = neighbours_km(log.places.points, radius_km, max_neighbours)
    if capped:
        notes.append(
            f"{capped:,} of {len(log.places):,} places have over {max_neighbours:,} neighbours "
            f"within {radius_km:g} km, so only their nearest are kept (max_neighbours)."
        )
    matrix.data = np.exp(-np.square(matrix.data))
    return matrix
