"""How far a candidate lies from where the user is, and from where they usually are."""

import numpy as np
from numpy import float32

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.geometry import EARTH_RADIUS_KM
from nextpoi.data.kernels import kernel
from nextpoi.models.ranker.candidates import Candidates, choose_largest
from nextpoi.models.ranker.features import Records
from nextpoi.models.ranker.habits import LATEST_CHECKINS, Habits, km_between

_OWN_PLACES = 64
# Past this, another of the user's places is simply far.
_FAR_SQUARE_BITS = float32(100**2).view(np.int32)


@kernel()
def anchors_of(habits: Habits, points: Floats, favourites: int) -> Ints:
    """Each query's latest place that has a position, and then its favourites among the others."""
    starts, pois = habits.own
    anchors = np.full((len(starts) - 1, 1 + favourites), UNKNOWN, np.int32)
    weights, chosen = np.empty(LATEST_CHECKINS), np.empty(favourites, np.int64)
    for query in range(len(anchors)):
        first, count = starts[query], starts[query + 1] - starts[query]
        for slot in range(count):
            is_located = not np.isnan(points[pois[first + slot], 0])
            weights[slot] = habits.tally[first + slot].lately * is_located
            if is_located and anchors[query, 0] == UNKNOWN:
                anchors[query, 0], weights[slot] = pois[first + slot], 0
        for rank in range(choose_largest(weights, 0, count, chosen)):
            anchors[query, 1 + rank] = pois[first + chosen[rank]]
    return anchors


@kernel(error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
def measure_distances(candidates: Candidates, habits: Habits, points: Floats, out: Records) -> None:
    own, one = np.empty((4, _OWN_PLACES), float32), float32(1)
    for query in range(len(candidates.starts) - 1):
        located, total, most = 0, 0.0, -1.0
        last = second = favourite = UNKNOWN
        for entry in range(habits.own.starts[query], habits.own.starts[query + 1]):
            place, weight = habits.own.pois[entry], habits.tally[entry].lately
            if np.isnan(points[place, 0]) or located == _OWN_PLACES:
                continue
            last, second = place if located == 0 else last, place if located <= 1 else second
            if weight > most:
                favourite, most = place, weight
            # Relative to the last place, so that float32 resolves metres.
            for axis in range(3):
                own[axis, located] = (points[place, axis] - points[last, axis]) * EARTH_RADIUS_KM
            own[3, located] = weight
            located, total = located + 1, total + weight

        for entry in range(candidates.starts[query], candidates.starts[query + 1]):
            place, record = candidates.pois[entry], out[entry]
            if place == UNKNOWN or last == UNKNOWN or np.isnan(points[place, 0]):
                continue
            record.km = km_between(points, place, last)
            record.km_from_second = km_between(points, place, second)
            record.km_from_favourite = km_between(points, place, favourite)
            x = float32((points[place, 0] - points[last, 0]) * EARTH_RADIUS_KM)
            y = float32((points[place, 1] - points[last, 1]) * EARTH_RADIUS_KM)
            z = float32((points[place, 2] - points[last, 2]) * EARTH_RADIUS_KM)
            next_door = nearby = district = places = float32(0)
            # Positive floats order as their bits do, and only an integer minimum is vectorised.
            nearest = _FAR_SQUARE_BITS
            for other in range(located):
                dx, dy, dz = own[0, other] - x, own[1, other] - y, own[2, other] - z
                square = float32(dx * dx + dy * dy + dz * dz)
                bits = square.view(np.int32)
                nearest = min(nearest, bits if bits > 0 else _FAR_SQUARE_BITS)
                within = one / (one + square * float32(3))
                next_door += own[3, other] / (one + square * float32(50))
                nearby += own[3, other] * within
                district += own[3, other] / (one + square * float32(0.1))
                places += within
            record.km_from_own = np.sqrt(np.int32(nearest).view(float32))
            record.own_next_door, record.own_nearby = next_door / total, nearby / total
            record.own_district, record.own_places_nearby = district / total, places / located
