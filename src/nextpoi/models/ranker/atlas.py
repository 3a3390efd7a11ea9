"""The nearest and the most visited among a set of places, at a cost that barely grows with it."""

import numpy as np
from scipy.spatial import KDTree

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints

FAVOURITES = 4
_NEAR_LAST, _WELL_KNOWN_NEAR_LAST, _NEAR_FAVOURITE, _POPULAR = 48, 32, 16, 16
# The most visited places are worth a longer way, so they have a tree of their own.
_WELL_KNOWN_SHARE = 0.15


class _Tree:
    def __init__(self, pois: Ints, points: Floats) -> None:
        self.pois = np.append(pois, np.int32(UNKNOWN))
        self.tree = KDTree(points[pois], balanced_tree=False)

    def nearest(self, origins: Ints, points: Floats, count: int) -> Ints:
        distinct, which = np.unique(origins, return_inverse=True)
        found = self.pois[self.tree.query(points[distinct], count)[1]]
        return found[which].reshape(len(origins), -1)


class Atlas:
    def __init__(self, among: Bools, visitors: Ints, points: Floats) -> None:
        pois = np.flatnonzero(among).astype(np.int32)
        self.by_visitors = pois[np.argsort(-visitors[pois], kind="stable")]
        located = self.by_visitors[~np.isnan(points[self.by_visitors, 0])]
        self._all = _Tree(located, points)
        self._well_known = _Tree(located[: int(len(located) * _WELL_KNOWN_SHARE)], points)

    def seeds(self, anchors: Ints, points: Floats) -> Ints:
        """For each row of `anchors_of`, places near those, with popular ones in any room left."""
        nearby = _NEAR_LAST + _WELL_KNOWN_NEAR_LAST + FAVOURITES * _NEAR_FAVOURITE
        seeds = np.full((len(anchors), _POPULAR + nearby), UNKNOWN, np.int32)
        popular = self.by_visitors[: seeds.shape[1]]
        seeds[:, : len(popular)] = popular
        if (is_located := anchors[:, 0] != UNKNOWN).any():
            last, favourites = anchors[is_located, 0], anchors[is_located, 1:]
            favourites = np.where(favourites == UNKNOWN, last[:, None], favourites)
            seeds[is_located, _POPULAR:] = np.hstack(
                (
                    self._all.nearest(last, points, _NEAR_LAST),
                    self._well_known.nearest(last, points, _WELL_KNOWN_NEAR_LAST),
                    self._all.nearest(favourites, points, _NEAR_FAVOURITE),
                )
            )
        return seeds
