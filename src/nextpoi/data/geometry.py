"""Great-circle distances and neighbours, right at the poles and across the date line."""

from typing import TYPE_CHECKING

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints, narrowed, starts_of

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


def paired_km(origins: Floats, points: Floats) -> Floats:
    """From each origin to the point in the same row."""
    return _chord_to_km(np.linalg.norm(origins - points, axis=-1))


def mean_points(points: Floats, group: Ints, groups: int) -> Floats:
    """Each group's centre on the sphere, or NaN if none of its points has a position."""
    counted = (group != UNKNOWN) & ~np.isnan(points[:, 0])
    sums = np.stack([np.bincount(group[counted], axis, groups) for axis in points[counted].T], 1)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return sums / np.where(lengths > 0, lengths, np.nan)


def lat_lon(point: Floats) -> tuple[float, float] | tuple[None, None]:
    x, y, z = point
    if np.isnan(x):
        return None, None
    return float(np.degrees(np.arctan2(z, np.hypot(x, y)))), float(np.degrees(np.arctan2(y, x)))


def _km_to_chord(km: float) -> float:
    return 2 * np.sin(min(km, FARTHEST_KM) / (2 * EARTH_RADIUS_KM))


def within_km(points: Floats, others: Floats, radius_km: float) -> Bools:
    """Whether each point has one of `others`, which all have a position, within the radius."""
    from scipy.spatial import KDTree

    close = ~np.isnan(points[:, 0])
    close[close] = KDTree(others).query(points[close])[0] <= _km_to_chord(radius_km)
    return close


def neighbours_km(
    points: Floats, radius_km: float, most: int, only: Bools | bool = True
) -> tuple["csr_array", int]:
    """Each point's distances to its `most` nearest within the radius, itself included.

    Zero distances are stored. A point has no neighbours if it has no position, or is not among
    `only`. Also returns how many points had more neighbours than `most`.
    """
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    is_located = ~np.isnan(points[:, 0])
    located, asking = np.flatnonzero(is_located), np.flatnonzero(is_located & only)
    tree, chord = KDTree(points[located]), _km_to_chord(radius_km)
    within = tree.query_ball_point(points[asking], chord, return_length=True, workers=-1)
    lengths = np.zeros(len(points), np.int64)
    lengths[asking] = np.minimum(within, most)
    starts = starts_of(lengths)
    columns, km = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for first in range(0, len(asking), _POINTS_PER_SEARCH):
        rows = asking[first : first + _POINTS_PER_SEARCH]
        nth = np.arange(1, lengths[rows].max() + 1)
        chords, found = tree.query(points[rows], nth, distance_upper_bound=chord * 1.01, workers=-1)
        # Where more than `most` points coincide, the search may have passed over the point itself.
        itself = located.searchsorted(rows)
        passed_over = ~(found == itself[:, None]).any(axis=1)
        found[passed_over, 0] = itself[passed_over]
        kept = nth <= lengths[rows, None]
        span = slice(starts[rows[0]], starts[rows[-1] + 1])
        columns[span], km[span] = located[found[kept]], _chord_to_km(chords[kept])
    matrix = csr_array((km, columns, narrowed(starts)), shape=(len(points), len(points)))
    return matrix, int((within > most).sum())
