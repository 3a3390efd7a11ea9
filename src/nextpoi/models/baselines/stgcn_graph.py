"""STGCN's graph of users, places and grid cells, with 27 types of edge."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nextpoi.data.arrays import Floats, Ints, changes, ranges
from nextpoi.data.clock import DAY, hour_of
from nextpoi.data.log import Log
from nextpoi.data.places import Places

SLOTS = 12
# The types from TO_PLACE on have one for each slot, and so have those from TO_USER on.
PLACES, CELLS, CELL_TO_PLACE, TO_PLACE, TO_USER, TYPES = 0, 1, 2, 3, 3 + SLOTS, 3 + 2 * SLOTS
EDGES_PER_NODE = 5
_CELL_DEGREES = 0.0055, 0.011
_WEEK = 7 * DAY
_MOST_FOLLOWERS = 50


def two_hour_slot(local_time: Ints) -> Ints:
    return hour_of(local_time) // 2


class Edges(NamedTuple):
    receiver: Ints
    sender: Ints
    kind: Ints
    weight: Floats

    def take(self, which: Ints) -> "Edges":
        return Edges._make(column[which] for column in self)


def _over_neighbours(links: csr_array, first: int, kind: int) -> Edges:
    (receiver, sender), neighbours = links.tocoo().coords, np.diff(links.indptr)
    return Edges(
        first + receiver,
        first + sender,
        np.full(len(sender), kind),
        links.data / neighbours[receiver],
    )


def _visited_within_a_week(log: Log) -> csr_array:
    poi, time, size = log.checkins.poi, log.checkins.time, len(log.places)
    counts, rows = csr_array((size, size)), np.arange(len(log))
    for apart in range(1, _MOST_FOLLOWERS + 1):
        rows = rows[rows + apart < log.starts[log.user[rows] + 1]]
        rows = rows[time[rows + apart] - time[rows] <= _WEEK]
        moved = rows[poi[rows] != poi[rows + apart]]
        counts += csr_array((np.ones(len(moved)), (poi[moved], poi[moved + apart])), (size, size))
    return csr_array(counts + counts.T)


def _cells(places: Places) -> tuple[Ints, csr_array]:
    """Each place's cell, and which cells touch. Places with no position share one."""
    width = 1 << 20
    row, column = (
        np.floor(np.nan_to_num(x, nan=999) / step)
        for x, step in zip((places.lat, places.lon), _CELL_DEGREES, strict=True)
    )
    keys, cell = np.unique((row * width + column).astype(np.int64), return_inverse=True)
    around = keys[:, None] + [i * width + j for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    found = keys.searchsorted(around).clip(max=len(keys) - 1)
    own, nth = np.nonzero(keys[found] == around)
    return cell, csr_array((np.ones(len(own)), (own, found[own, nth])), (len(keys), len(keys)))


class Graph:
    """Nodes are users, then places, then cells. `edges` are sorted by receiver."""

    def __init__(self, log: Log) -> None:
        users, places = len(log.users), len(log.places)
        cell, touching = _cells(log.places)
        self.nodes, self.cell = users + places + touching.shape[0], users + places + cell
        key = (log.user * np.int64(places) + log.checkins.poi) * SLOTS + two_hour_slot(
            log.checkins.local_time
        )
        key, visits = np.unique(key, return_counts=True)
        user, poi, slot = np.unravel_index(key, (users, places, SLOTS))
        kinds = (
            _over_neighbours(_visited_within_a_week(log), users, PLACES),
            _over_neighbours(touching, users + places, CELLS),
            Edges(
                users + np.arange(places),
                self.cell,
                np.full(places, CELL_TO_PLACE),
                np.ones(places),
            ),
            Edges(users + poi, user, TO_PLACE + slot, visits / log.poi_counts()[poi]),
            Edges(user, users + poi, TO_USER + slot, visits / np.diff(log.starts)[user]),
        )
        edges = Edges._make(map(np.concatenate, zip(*kinds, strict=True)))
        self.edges = edges.take(np.argsort(edges.receiver, kind="stable"))
        self._starts = np.append(np.flatnonzero(changes(self.edges.receiver)), len(edges.kind))
        self.heaviest = [self._heaviest(slot) for slot in range(SLOTS)]

    def weights(self, slot: int | None) -> Floats:
        """A visit counts less by a factor of e for each slot, round the clock, that it is away."""
        if slot is None:
            return self.edges.weight
        apart = (np.arange(SLOTS) - slot) % SLOTS
        fading = np.exp(-np.minimum(apart, SLOTS - apart))
        return (
            self.edges.weight * np.concatenate((np.ones(TO_PLACE), fading, fading))[self.edges.kind]
        )

    def drawn(self, slot: int | None, layers: int, rng: np.random.Generator) -> list[Edges]:
        """For each layer, edges into every node that has any, in proportion to their weights."""
        weights = self.weights(slot)
        reached = np.append(0, np.cumsum(weights))
        first, end = (
            np.repeat(bound, EDGES_PER_NODE) for bound in (self._starts[:-1], self._starts[1:])
        )
        spots = rng.uniform(reached[first], reached[end], (layers, len(first)))
        picks = (reached.searchsorted(spots, "right") - 1).clip(first, end - 1)
        return [self.edges._replace(weight=weights).take(pick) for pick in picks]

    def _heaviest(self, slot: int) -> Edges:
        weights = self.weights(slot)
        order = np.argsort(self.edges.receiver - weights / (2 * weights.max()), kind="stable")
        best = order[ranges(self._starts[:-1], np.minimum(np.diff(self._starts), EDGES_PER_NODE))]
        return self.edges._replace(weight=weights).take(best)
