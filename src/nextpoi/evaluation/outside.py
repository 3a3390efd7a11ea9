"""Another tool's ranked lists, dressed as a model so that they are scored as any other."""

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Floats, Ints, ranges, starts_of
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.evaluation.split import Split
from nextpoi.models.contract import Fit, Model, Run, Shortlist


class RankedLists(Model):
    """Entry `i` offers `poi[i]` with `score[i]` for the target in row `row[i]` of the split."""

    name = "lists"
    queries_per_batch = 1024

    def __init__(self, split: Split, row: Ints, poi: Ints, score: Floats, notes: list[str]) -> None:
        super().__init__()
        order = np.flatnonzero(poi != UNKNOWN)
        order = order[np.argsort(row[order], kind="stable")]
        self._poi, self._score, self._notes = poi[order], score[order], notes
        self._starts = starts_of(np.bincount(row[order], minlength=len(split.log)))
        self._first_rows = split.log.starts

    def fit(self, log: Log, run: Run) -> Fit:
        return Fit(notes=self._notes)

    def score(self, queries: Queries) -> Shortlist:
        row = self._first_rows[queries.user] + queries.lengths
        first, lengths = self._starts[row], self._starts[row + 1] - self._starts[row]
        is_filled = np.arange(max(1, lengths.max())) < lengths[:, None]
        found = Shortlist(np.full(is_filled.shape, UNKNOWN), np.zeros(is_filled.shape))
        entries = ranges(first, lengths)
        found.pois[is_filled], found.scores[is_filled] = self._poi[entries], self._score[entries]
        return found
