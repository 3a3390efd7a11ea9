"""A model's answers as top-k lists, or as the ranks of targets, a batch at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise, starmap

import numpy as np

from nextpoi import cluster
from nextpoi.data.arrays import Floats, Ints, changes, starts_of
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Model
from nextpoi.ranking.eligible import eligible_scores
from nextpoi.ranking.offers import Entries, Listed, Shared
from nextpoi.threads import in_threads

_SCORES_PER_BATCH = 1 << 21
_FEWEST_QUERIES_PER_BATCH = 32  # each batch also costs a pass over the places' vectors
_VISITS_PER_BATCH = 1 << 22


def dense_batch_size(queries: Queries) -> int:
    """Keeps an array of queries by places small."""
    return max(_FEWEST_QUERIES_PER_BATCH, _SCORES_PER_BATCH // len(queries.places))


def offers(
    model: Model, queries: Queries, size: int | None = None
) -> Iterator[tuple[slice, Listed | Shared]]:
    size = size or model.queries_per_batch or dense_batch_size(queries)
    visits = starts_of(np.minimum(queries.lengths, len(queries.places)))[:-1]
    opens = changes(np.arange(len(queries)) // size, visits // _VISITS_PER_BATCH)
    batches = starmap(slice, pairwise([*np.flatnonzero(opens).tolist(), len(queries)]))

    def offer(batch: slice) -> tuple[slice, Listed | Shared]:
        return batch, eligible_scores(model, queries[batch])

    return in_threads(offer, batches) if model.scores_in_threads else map(offer, batches)


def target_ranks(
    model: Model,
    queries: Queries,
    targets: Ints,
    batch_size: int | None = None,
    watch: Callable[[Listed | Shared], None] | None = None,
) -> Floats:
    """Each target's rank from 1, behind all that tie with it; infinite if it is not offered."""
    share = cluster.share_of(len(queries))
    queries, targets = queries[share], targets[share]

    def own_ranks() -> Floats:
        ranks = np.empty(len(queries))
        for batch, offer in offers(model, queries, batch_size):
            if watch:
                watch(offer)
            own = offer.scores_of(targets[batch])
            ranks[batch] = np.where(own > -np.inf, offer.count_at_least(own), np.inf)
        return ranks

    return np.concatenate(cluster.from_each(own_ranks))


def top_places(model: Model, queries: Queries) -> Iterator[tuple[slice, Entries]]:
    """Each batch, and its queries' best `k` places, in order."""
    for batch, offer in offers(model, queries):
        yield batch, offer.leaders(queries.k).best(queries.k)
