"""The kernels that go over whole histories.

A query often has the history of the one before it, and a check-in more. Such a run is read once,
or scoring one long history would cost the square of its length.
"""

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints
from nextpoi.data.kernels import kernel
from nextpoi.data.slots import claim_slot, empty_slots, slot_of


@register_jitable
def _end_of_run(start: Ints, end: Ints, first: int) -> int:
    query = first + 1
    while query < len(start) and start[query] == start[first] and end[query] >= end[query - 1]:
        query += 1
    return query


@kernel()
def are_visited(poi: Ints, start: Ints, end: Ints, candidates: Ints, places: int) -> Bools:
    visited, first = np.empty(candidates.shape, np.bool_), 0
    while first < len(start):
        stop, read = _end_of_run(start, end, first), start[first]
        table = empty_slots(min(end[stop - 1] - read, places))
        for query in range(first, stop):
            for row in range(read, end[query]):
                claim_slot(table, poi[row], 0)
            for column in range(candidates.shape[1]):
                visited[query, column] = slot_of(table, candidates[query, column]) != UNKNOWN
            read = end[query]
        first = stop
    return visited


@kernel()
def count_visits(
    poi: Ints, time: Ints, start: Ints, end: Ints, width: int, half_life: float
) -> tuple[Floats, Ints, Ints]:
    """CSR arrays. A place's sum is kept as of its latest visit, so no batch changes its digits."""
    room, fades = np.minimum(end - start, width).sum(), half_life < np.inf
    weights, columns = np.empty(room), np.empty(room, np.int32)
    starts, first = np.zeros(len(start) + 1, np.int64), 0
    while first < len(start):
        stop, read, found = _end_of_run(start, end, first), start[first], 0
        most = min(end[stop - 1] - read, width)
        table, places = empty_slots(most), np.empty(most, np.int32)
        sums, latest = np.zeros(most), np.empty(most, np.int64)
        for query in range(first, stop):
            for row in range(read, end[query]):
                if poi[row] >= width:
                    continue
                slot = claim_slot(table, poi[row], found)
                if slot == found:
                    places[slot], found = poi[row], found + 1
                elif fades:
                    sums[slot] *= np.exp2((latest[slot] - time[row]) / half_life)
                sums[slot], latest[slot] = sums[slot] + 1, time[row]
            read, used = end[query], starts[query]
            for slot in range(found):
                left = np.exp2((latest[slot] - time[read - 1]) / half_life) if fades else 1.0
                columns[used + slot], weights[used + slot] = places[slot], sums[slot] * left
            starts[query + 1] = used + found
        first = stop
    return weights[: starts[-1]], columns[: starts[-1]], starts
