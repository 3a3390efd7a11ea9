"""Asking a model for scores, checking them, and applying the filter."""

import numpy as np

from nextpoi.data.arrays import Floats
from nextpoi.data.queries import Queries
from nextpoi.errors import ModelError
from nextpoi.models.contract import Model, Shortlist, VisitScores
from nextpoi.ranking.offers import Listed, Shared


def eligible_scores(model: Model, queries: Queries) -> Listed | Shared:
    users, places = model.fitted_sizes
    try:
        answer = model.score(queries)
    except IndexError as error:
        error.add_note(
            f"{model.name} was fitted on {users:,} users and {places:,} places. Queries also hold "
            "higher numbers, and a user of -1, for those that it has not seen."
        )
        raise
    if isinstance(answer, Shortlist):
        return _from_shortlist(model, queries, answer)
    if isinstance(answer, VisitScores):
        return _from_visits(model, queries, answer)
    scores = _checked(model, answer, len(queries), None)
    width, rule = scores.shape[1], queries.eligibility
    if not places <= width <= len(queries.places):
        raise ModelError(
            f"{model.name} scored {width} places of {len(queries.places)}. An array needs a column "
            "for each place that `fit` saw. For a few places a query, return nextpoi.Shortlist."
        )
    eligible = np.where(rule.if_new[:width], scores, -np.inf)
    query, poi = queries.visited
    query, poi = query[poi < width], poi[poi < width]
    eligible[query, poi] = np.where(rule.if_visited[poi], scores[query, poi], -np.inf)
    return Listed(np.broadcast_to(np.arange(width, dtype=np.int32), scores.shape), eligible)


def _from_shortlist(model: Model, queries: Queries, answer: Shortlist) -> Listed:
    pois, scores = np.asarray(answer.pois), _checked(model, answer.scores, len(queries), None)
    is_numbered = pois.shape == scores.shape and pois.dtype.kind == "i"
    if is_numbered and ((pois >= -1) & (pois < len(queries.places))).all():
        ordered = np.sort(pois, axis=1)
        if not ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
            return Listed(pois, np.where(queries.allows(pois), scores, -np.inf))
    raise ModelError(
        f"{model.name} gave a bad Shortlist. Both arrays need one shape, and each row needs "
        "distinct POI numbers, padded with -1."
    )


def _from_visits(model: Model, queries: Queries, answer: VisitScores) -> Shared:
    (query, poi), rule = queries.visited, queries.eligibility
    common = _checked(model, answer.if_new, len(queries.places)).astype(np.float64, copy=False)
    own = np.where(rule.if_visited[poi], _checked(model, answer.if_visited, len(poi)), -np.inf)
    return Shared(len(queries), np.where(rule.if_new, common, -np.inf), query, poi, own)


def _checked(model: Model, answer: Floats, *shape: int | None) -> Floats:
    scores = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer)
    if scores.dtype.kind not in "biuf":
        raise ModelError(
            f"{model.name} gave a {type(answer).__name__} as its scores. Return a dense array of "
            "numbers; a sparse one has toarray()."
        )
    if scores.ndim != len(shape) or len(scores) != shape[0]:
        wanted = " by ".join("any width" if size is None else str(size) for size in shape)
        raise ModelError(f"{model.name} gave scores of shape {scores.shape}, not {wanted}.")
    if scores.size and not scores.max() < np.inf:
        raise ModelError(
            f"{model.name} gave a score that is NaN or infinite, which cannot be ranked. "
            "Use minus infinity for a place that it cannot score."
        )
    return scores
