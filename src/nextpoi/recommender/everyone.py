"""Answers for many users, as one frame."""

from itertools import chain

import numpy as np
import polars as pl

from nextpoi import cluster
from nextpoi.data.arrays import changes
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Model
from nextpoi.progress import Progress
from nextpoi.ranking.offers import Entries
from nextpoi.ranking.ranks import top_places
from nextpoi.reading.writing import describe_places, texts
from nextpoi.recommender.answers import in_one_line


def answers_as_frame(
    model: Model, log: Log, queries: Queries, explain: bool, progress: Progress
) -> pl.DataFrame:
    share = queries[cluster.share_of(len(queries))]

    def own_batches() -> list[tuple[Entries, list[str]]]:
        found = []
        with progress.bar("Recommending", len(share)) as advance:
            for batch, top in top_places(model, share):
                lines = _explanations(model, share[batch], top) if explain else []
                found.append((top._replace(query=share.user[batch][top.query]), lines))
                advance(batch.stop - batch.start)
        return found

    batches, lines = zip(*chain(*cluster.from_each(own_batches)), strict=True)
    by_user = Entries(*map(np.concatenate, zip(*batches, strict=True)))
    frame = pl.DataFrame(
        {
            "user": texts(log.users, by_user.query),
            "rank": by_user.positions() + 1,
            "poi": texts(log.places.ids, by_user.poi),
            "score": by_user.score.astype(np.float64),
            **describe_places(log.places, by_user.poi),
        }
    )
    if explain:
        return frame.with_columns(pl.Series("explanation", chain(*lines), pl.String))
    return frame


def _explanations(model: Model, queries: Queries, top: Entries) -> list[str]:
    firsts = np.flatnonzero(changes(top.query))
    return [
        in_one_line(reasons)
        for query, pois in zip(top.query[firsts], np.split(top.poi, firsts)[1:], strict=True)
        for reasons in model.explain(queries[query : query + 1], pois)
    ]
