"""Great-circle distances and neighbours, right at the poles and across the date line."""

from typing import TYPE_CHECKING

import numpy as np

from nextpoi.data.arrays import Floats, starts_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EARTH_RADIUS_KM = 6371.0088
FARTHEST_KM = np.pi * EARTH_RADIUS_KM
_POINTS_PER_SEARCH = 1024


def unit_vectors(lat: Floats | float, lon: Floats | float) -> Floats:
    phi, lam = np.radians(lat), np.radians(lon)
    return np.stack((np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)), axis=-1)


def _chord_to_km(chord: Floats) -> Floats:
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))


def distances_km(origins: Floats, points: Floats) -> Floats:
    """Origins by points, from unit vectors; NaN where either has no position."""
    from scipy.spatial.distance import cdist  # slow to import, and most commands never need it

    return _chord_to_km(cdist(origins, points))


def neighbours_km(points: Floats, radius_km: float, most: int) -> tuple["csr_array", int]:
    """Each point's distances to its `most` nearest within the radius, itself included.

    Zero distances are stored. A point without a position has no neighbours. Also returns how
    many points had more neighbours than `most`.
    """
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    located = np.flatnonzero(~np.isnan(points[:, 0]))
    tree = KDTree(points[located])
    chord = 2 * np.sin(min(radius_km, FARTHEST_KM) / (2 * EARTH_RADIUS_KM))
    within = tree.query_ball_point(tree.data, chord, return_length=True, workers=-1)
    lengths = np.zeros(len(points), np.int64)
    lengths[located] = np.minimum(within, most)
    starts = starts_of(lengths)
    columns, km = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for first in range(0, len(located), _POINTS_PER_SEARCH):
        rows = located[first : first + _POINTS_PER_SEARCH]
        nth = np.arange(1, lengths[rows].max() + 1)
        chords, found = tree.query(points[rows], nth, distance_upper_bound=chord * 1.01, workers=-1)
        # Where more than `most` points coincide, the search may have passed over the point itself.
        itself = np.arange(first, first + len(rows))
        passed_over = ~(found == itself[:, None]).any(axis=1)
        found[passed_over, 0] = itself[passed_over]
        kept = nth <= lengths[rows, None]
        span = slice(starts[rows[0]], starts[rows[-1] + 1])
        columns[span], km[span] = located[found[kept]], _chord_to_km(chords[kept])
    matrix = csr_array((km, columns, starts), shape=(len(points), len(points)))
    return matrix, int((within > most).sum())
