"""The ranker on the model contract."""

from typing import ClassVar

import numpy as np

from nextpoi.data.arrays import Arrays, Ints
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.contract import (
    Between,
    Fit,
    Model,
    Reason,
    Run,
    SearchSpace,
    Shortlist,
    Variants,
)
from nextpoi.models.memory import Cost
from nextpoi.models.ranker.evidence import Evidence, Index
from nextpoi.models.ranker.features import GROUPS
from nextpoi.models.ranker.network import NEW, OWN, Judge
from nextpoi.models.ranker.options import RankerOptions
from nextpoi.models.ranker.reasons import reasons_for
from nextpoi.models.ranker.scoring import as_shortlist, beyond_the_candidates, shares_of

# At the peak of a fit.
_BYTES_PER_CHECKIN, _BYTES_PER_PLACE, _BYTES_PER_QUERY = 80, 300, 2500


class Ranker(Model):
    """The user's visits, rhythms and moves, distances and the crowd, weighed by small networks.

    It learns nothing about any one user or place, so it serves new ones at once, and its cost for
    a query does not grow with the catalogue. A score is the probability that the next check-in is
    at that place.
    """

    uses_request_time = True
    always_learns_request_time = True
    gives_probabilities = True
    scores_in_threads = True
    queries_per_batch = 64
    learned = "network weights, which hold nothing about any one user or place"
    options_type = RankerOptions
    options: RankerOptions
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Between(2e-3, 3e-2, log=True),
        "weight_decay": Between(0.05, 2, log=True),
        "dim": [48, 96, 192],
        "epochs": [2, 4, 8],
    }
    swept = ("dim", "epochs")
    variants: ClassVar[Variants] = {
        "ablation": {f"without {group}": {"without": [group]} for group in GROUPS}
    }

    def costs(self, log: Log) -> list[Cost]:
        queries = min(len(log), self.options.most_queries)
        index = len(log) * _BYTES_PER_CHECKIN + len(log.places) * _BYTES_PER_PLACE
        return [
            Cost(index, f"the index of {len(log):,} check-ins", "train on each city or year apart"),
            Cost(queries * _BYTES_PER_QUERY, "its examples", "lower most_queries with --set"),
        ]

    def fit(self, log: Log, run: Run) -> Fit:
        from nextpoi.models.ranker.learning import learn  # loads PyTorch, which serving does not

        self.check_targets(log, run)
        self.attach(log)
        self._own, self._new, fit = learn(self._index, log, self.options, run)
        return fit

    def attach(self, log: Log) -> None:
        self._index = Index(log)

    def score(self, queries: Queries) -> Shortlist:
        evidence = Evidence(self._index, queries.spans(), queries.places)
        own = shares_of(self._own, evidence, evidence.own_places())
        new = shares_of(self._new, evidence, evidence.new_places(evidence.discover()))
        parts = [new.inside]
        passing = queries.allows(as_shortlist(len(queries), parts).pois).sum(axis=1)
        gathered = np.bincount(new.inside.query, minlength=len(queries))
        if len(short := np.flatnonzero(passing < np.maximum(queries.k, gathered // 2))):
            atlas = self._index.atlas_of(queries.eligibility.if_new)
            parts.append(beyond_the_candidates(self._new, evidence, queries, short, atlas, new))
        parts = [part._replace(chance=part.chance * own.rest[part.query]) for part in parts]
        return as_shortlist(len(queries), [own.inside, *parts])

    def explain(self, query: Queries, pois: Ints) -> list[list[Reason]]:
        evidence = Evidence(self._index, query.spans(), query.places)
        return reasons_for(self._own, self._new, evidence, pois)

    def state(self) -> Arrays:
        return self._own.state(OWN) | self._new.state(NEW)

    def restore(self, state: Arrays, device: str) -> None:
        self._own, self._new = Judge.restored(OWN, state), Judge.restored(NEW, state)
