"""The three incidence matrices, places by hyperedges (equations 1 to 4), and their updates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from nextpoi.data.arrays import Arrays, Bools, Floats, Ints, narrowed, stable_order, starts_of
from nextpoi.data.changes import Change
from nextpoi.data.clock import HOUR
from nextpoi.data.geometry import neighbours_km, within_km
from nextpoi.data.kernels import kernel
from nextpoi.data.log import Log
from nextpoi.errors import DataError
from nextpoi.models.mrhl.options import MRHLOptions

# Time-decay weights are whole multiples of this, so taking a user's out leaves no residue.
_UNIT = 2.0**-24
_ROWS_TO_ESTIMATE_BY = 256
_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class Hypergraphs:
    """The views that are on, in the cascade's order."""

    views: dict[str, csr_array]

    @classmethod
    def of(cls, log: Log, options: MRHLOptions, notes: list[str]) -> Self:
        def shared(view: Callable[..., csr_array], *limits: float) -> csr_array:
            said: list[str] = []
            matrix, said = log.derived((view, limits), lambda: (view(log, *limits, said), said))
            notes.extend(said)
            return matrix

        views = {}
        if options.frequency:
            views["frequency"] = log.derived(frequency, lambda: frequency(log))
        if options.time_decay:
            views["time decay"] = shared(time_decay, options.max_pairs_per_user)
        if options.proximity and log.places.has_coordinates:
            views["proximity"] = shared(proximity, options.radius_km, options.max_neighbours)
        elif not views:
            raise DataError(
                f"The proximity view needs coordinates, and {log.source.name} has none. "
                "Switch on frequency or time_decay."
            )
        elif options.proximity:
            notes.append("The log has no coordinates, so MRHL runs without its proximity view.")
        return cls(views)

    def incidences(self) -> Iterator[csr_array]:
        """Copies for the convolution to normalise, one at a time to save memory."""
        return (matrix.astype(np.float32) for matrix in self.views.values())

    def updated(self, change: Change, options: MRHLOptions) -> "Hypergraphs":
        """Only the touched users' rows, and the neighbours of changed places, are read again."""
        (before, after), views = change.touched(), {}
        for name, held in self.views.items():
            if name == "proximity":
                views[name] = _proximity_after(held, change, options)
                continue
            old, new = (
                frequency(log)
                if name == "frequency"
                else time_decay(log, options.max_pairs_per_user, [])
                for log in (before, after)
            )
            views[name] = _grown(held, new.shape) + (new - old)
        return Hypergraphs(views)

    def state(self) -> Arrays:
        arrays = {f"{n}.{part}": getattr(m, part) for n, m in self.views.items() for part in _PARTS}
        return arrays | {f"{name}.shape": np.array(m.shape) for name, m in self.views.items()}

    @classmethod
    def restored(cls, state: Arrays) -> Self:
        names = [n for n in ("frequency", "time decay", "proximity") if f"{n}.shape" in state]
        return cls(
            {
                name: csr_array(
                    tuple(state[f"{name}.{p}"] for p in _PARTS), tuple(state[f"{name}.shape"])
                )
                for name in names
            }
        )


def expected_entries(log: Log, options: MRHLOptions) -> tuple[int, int]:
    """Of the time decay and proximity views, from the rows of places of every popularity."""
    step, sample = 1 + len(log.places) // _ROWS_TO_ESTIMATE_BY, np.zeros(len(log.places), bool)
    sample[np.argsort(log.poi_counts(), kind="stable")[step // 2 :: step]] = True
    pairs = neighbours = 0
    if options.time_decay:
        pairs = time_decay(log, options.max_pairs_per_user, [], sample).nnz
    if options.proximity and log.places.has_coordinates:
        neighbours = proximity(log, options.radius_km, options.max_neighbours, [], sample).nnz
    return pairs * step, neighbours * step


def _grown(matrix: csr_array, shape: tuple[int, int]) -> csr_array:
    starts = np.pad(matrix.indptr, (0, shape[0] - matrix.shape[0]), mode="edge")
    return csr_array((matrix.data, matrix.indices, starts), shape)


def _proximity_after(held: csr_array, change: Change, options: MRHLOptions) -> csr_array:
    points = change.after.places.points
    earlier = np.full_like(points, np.nan)
    earlier[: held.shape[0]] = change.before.places.points
    moved = (np.nan_to_num(points) != np.nan_to_num(earlier)).any(axis=1)
    ends = np.vstack((earlier[moved], points[moved]))
    stale = moved | within_km(points, ends[~np.isnan(ends[:, 0])], options.radius_km * 1.01)
    fresh = proximity(change.after, options.radius_km, options.max_neighbours, [], stale)
    return diags_array((~stale).astype(np.float32)) @ _grown(held, fresh.shape) + fresh


def frequency(log: Log) -> csr_array:
    """A hyperedge for each user, weighing each place by their visits to it."""
    visits = (np.ones(len(log), np.float32), (log.checkins.poi, log.user))
    return csr_array(visits, shape=(len(log.places), len(log.users)))


def time_decay(
    log: Log, max_pairs_per_user: int, notes: list[str], only: Bools | bool = True
) -> csr_array:
    """Row i, column j sums 1 / (1 + ln(1 + hours)) over visits to i and later ones to j."""
    lengths = np.diff(log.starts)
    capped = lengths * (lengths - 1) // 2 > max_pairs_per_user
    if capped.any():
        notes.append(
            f"{capped.sum():,} of {len(lengths):,} users have over {max_pairs_per_user:,} pairs of "
            "check-ins, so only their closest in sequence are linked (max_pairs_per_user)."
        )
    reach = np.where(capped, np.maximum(1, max_pairs_per_user // lengths.clip(1)), lengths)
    follow_until = np.minimum(np.arange(len(log)) + 1 + reach[log.user], log.starts[1:][log.user])
    poi = log.checkins.poi
    rows = np.flatnonzero(np.broadcast_to(only, len(log.places))[poi])
    by_poi = rows[stable_order(poi[rows])], starts_of(log.poi_counts() * only)
    weights, columns, starts = _sum_decayed_pairs(poi, log.checkins.time, follow_until, *by_poi)
    matrix = csr_array(
        (weights, columns, narrowed(starts)), shape=(len(log.places), len(log.places))
    )
    matrix.sort_indices()
    return matrix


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

    weights, columns = np.empty(starts[-1]), np.empty(starts[-1], np.int32)
    sums = np.zeros(places)
    for source in range(places):
        entry = starts[source]
        for row in rows_by_poi[poi_starts[source] : poi_starts[source + 1]]:
            for later in range(row + 1, follow_until[row]):
                if sums[poi[later]] == 0:
                    columns[entry] = poi[later]
                    entry += 1
                decay = 1 / (1 + np.log(1 + (time[later] - time[row]) / HOUR))
                sums[poi[later]] += np.rint(decay / _UNIT) * _UNIT
        for entry in range(starts[source], starts[source + 1]):
            weights[entry], sums[columns[entry]] = sums[columns[entry]], 0.0
    return weights, columns, starts


def proximity(
    log: Log, radius_km: float, max_neighbours: int, notes: list[str], only: Bools | bool = True
) -> csr_array:
    """Row i, column j is exp(-km²) if j lies within the radius of i."""
    matrix, capped = neighbours_km(log.places.points, radius_km, max_neighbours, only)
    if capped:
        notes.append(
            f"{capped:,} of {len(log.places):,} places have over {max_neighbours:,} neighbours "
            f"within {radius_km:g} km, so only their nearest are kept (max_neighbours)."
        )
    matrix.data = np.exp(-np.square(matrix.data))
    return matrix
