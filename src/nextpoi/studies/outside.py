"""Another tool's ranked lists, dressed as a model so that they are scored as any other."""

from pathlib import PurePath
from typing import Any

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Floats, Ints, ranges, starts_of
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.errors import DataError
from nextpoi.evaluation.split import Split
from nextpoi.models.contract import Fit, Model, Run, Shortlist
from nextpoi.reading.ranked_lists import read_ranked_lists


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


def ranked_lists(source: Any, split: Split, targets: Ints) -> tuple[str, Model]:
    """A file or frame of answers to the queries of `split`, and a name for it."""
    (name, entries), ids = read_ranked_lists(source), split.log.places.ids
    scored = np.flatnonzero(split.is_scored)
    row = entries["query"].replace_strict(split.query_ids(scored), scored, default=None)
    if row.has_nulls():
        raise DataError(
            f"{name} answers {entries['query'].filter(row.is_null())[0]!r}, which is no query of "
            f"split {split.fingerprint}. Give the log and the protocol that nextpoi split had."
        )
    poi = ids.numbers(entries["poi"])
    # As `split` writes an id to CSV, if a spreadsheet would run it.
    poi[poi < 0] = ids.numbers(entries["poi"].filter(poi < 0).str.strip_prefix("'"))
    if (poi < 0).all():
        raise DataError(f"{name} names no place of the log. Keep the ids as text, just as written.")
    notes = [f"{name} was made elsewhere, so it could not be checked for leaks."]
    if unanswered := len(np.setdiff1d(targets, row.to_numpy())):
        notes.append(f"{name} has no list for {unanswered:,} targets, which are misses.")
    if unknown := (poi < 0).sum():
        notes.append(f"{name} has {unknown:,} entries for unknown places, which are passed over.")
    model = RankedLists(split, row.to_numpy(), poi, entries["score"].to_numpy(), notes)
    return PurePath(name).stem, model
