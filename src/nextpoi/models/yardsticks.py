"""Four fixed rules that any learned model should be held against."""

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Arrays, Floats
from nextpoi.data.changes import Change
from nextpoi.data.geometry import FARTHEST_KM, distances_km
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Model, Run, VisitScores


class _Counting(Model):
    learned = None

    def fit(self, log: Log, run: Run) -> None:
        self._counts = log.poi_counts()

    def update(self, change: Change) -> None:
        self._counts = change.after.poi_counts()

    def state(self) -> Arrays:
        return {"counts": self._counts}

    def restore(self, state: Arrays, device: str) -> None:
        self._counts = state["counts"]

    def _popularity(self, queries: Queries) -> Floats:
        """Training check-ins of every place, with 0 for those that came later."""
        counts = np.zeros(len(queries.places))
        counts[: len(self._counts)] = self._counts
        return counts


class _ByVisits(_Counting):
    queries_per_batch = 4096

    def _tie_breaks(self, queries: Queries) -> Floats:
        """Popularity, scaled to count for less than one visit."""
        return self._popularity(queries) / (self._counts.max() + 1)


class Popular(_ByVisits):
    """The places with the most check-ins, the same for everyone."""

    def score(self, queries: Queries) -> VisitScores:
        counts = self._popularity(queries)
        _, visited = queries.visited
        return VisitScores(counts, counts[visited])


class Frequent(_ByVisits):
    """The places that the user has visited most, then the popular ones."""

    def score(self, queries: Queries) -> VisitScores:
        ties, visits = self._tie_breaks(queries), queries.visits()
        return VisitScores(ties, visits.data + ties[visits.indices])


class Recent(_ByVisits):
    """The user's own places, a visit counting half for every 30 days, then the popular ones."""

    def score(self, queries: Queries) -> VisitScores:
        return VisitScores(self._tie_breaks(queries), 1 + queries.visits(half_life_days=30).data)


class Nearby(_Counting):
    """Popular places close to the last one: the root of their check-ins over (0.1 + km)."""

    needs = ("coordinates",)

    def score(self, queries: Queries) -> Floats:
        points, last = queries.places.points, queries.last_poi()
        for query in np.flatnonzero(np.isnan(points[last, 0])).tolist():
            past = queries.history(query).poi
            last[query] = np.append(UNKNOWN, past[~np.isnan(points[past, 0])])[-1]
        km = np.nan_to_num(distances_km(points[last], points), copy=False, nan=FARTHEST_KM)
        km[last == UNKNOWN] = FARTHEST_KM
        return np.sqrt(self._popularity(queries)) / (0.1 + km)
