"""Scores, checked and filtered once, then read as top-k lists or as the ranks of targets."""

from collections.abc import Iterator

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.queries import Queries
from nextpoi.errors import ModelError
from nextpoi.models.contract import Model, Shortlist

_SCORES_PER_BATCH = 1 << 21
_FEWEST_QUERIES_PER_BATCH = 16


def batches(queries: Queries, size: int | None = None) -> Iterator[slice]:
    size = size or max(_FEWEST_QUERIES_PER_BATCH, _SCORES_PER_BATCH // len(queries.places))
    return (slice(first, first + size) for first in range(0, len(queries), size))


def eligible_scores(model: Model, queries: Queries) -> Shortlist:
    """The model's scores, with minus infinity for whatever may not be offered."""
    answer = model.score(queries)
    if isinstance(answer, Shortlist):
        pois, scores = np.asarray(answer.pois), _checked(model, queries, answer.scores)
        _check_shortlist(model, queries, pois, scores)
        return Shortlist(pois, np.where(queries.allows(pois), scores, -np.inf))
    scores = _checked(model, queries, answer)
    width, rule = scores.shape[1], queries.eligibility
    if width > len(queries.places):
        raise ModelError(f"{model.name} scored {width} places of {len(queries.places)}.")
    eligible = np.where(rule.if_new[:width], scores, -np.inf)
    query, poi = queries.visited
    query, poi = query[poi < width], poi[poi < width]
    eligible[query, poi] = np.where(rule.if_visited[poi], scores[query, poi], -np.inf)
    return Shortlist(np.broadcast_to(np.arange(width, dtype=np.int32), scores.shape), eligible)


def _checked(model: Model, queries: Queries, answer: Floats) -> Floats:
    scores = np.asarray(answer)
    if scores.ndim != 2 or len(scores) != len(queries):
        raise ModelError(
            f"{model.name} gave scores of shape {scores.shape} for {len(queries)} queries. "
            "`score` must return an array with a row for each query, or a Shortlist."
        )
    if scores.size and not scores.max() < np.inf:
        raise ModelError(
            f"{model.name} gave a score that is NaN or infinite, which cannot be ranked. "
            "Use minus infinity for a place that it cannot score."
        )
    return scores


def _check_shortlist(model: Model, queries: Queries, pois: Ints, scores: Floats) -> None:
    is_numbered = pois.shape == scores.shape and pois.dtype.kind == "i"
    if is_numbered and ((pois >= -1) & (pois < len(queries.places))).all():
        ordered = np.sort(pois, axis=1)
        if not ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
            return
    raise ModelError(
        f"{model.name} gave a bad Shortlist. Both arrays need one shape, and each row needs "
        "distinct POI numbers, padded with -1."
    )


def target_ranks(
    model: Model, queries: Queries, targets: Ints, batch_size: int | None = None
) -> Floats:
    """Each target's rank from 1, behind all that tie with it; infinite if it is not offered."""
    ranks = np.empty(len(queries))
    for batch in batches(queries, batch_size):
        pois, scores = eligible_scores(model, queries[batch])
        is_target = pois == targets[batch, None].astype(np.int32)
        hit, column = np.divmod(np.flatnonzero(is_target), max(1, pois.shape[1]))
        own = np.full(len(scores), -np.inf, scores.dtype)
        own[hit] = scores[hit, column]
        ahead = (scores >= own[:, None]).sum(axis=1, dtype=np.int32)
        ranks[batch] = np.where(own > -np.inf, ahead, np.inf)
    return ranks


def top_places(model: Model, queries: Queries) -> Iterator[tuple[Ints, Floats]]:
    """Each query's best `k` places and their scores. Ties go to the lower POI number."""
    for batch in batches(queries):
        for pois, scores in zip(*eligible_scores(model, queries[batch]), strict=True):
            good = scores > -np.inf
            if len(scores) > queries.k:
                good &= scores >= np.partition(scores, -queries.k)[-queries.k]
            best = np.flatnonzero(good)
            best = best[np.lexsort((pois[best], -scores[best]))[: queries.k]]
            yield pois[best], scores[best]
