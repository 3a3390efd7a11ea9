"""Answering several requests at once, which costs far less than one at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.queries import Queries
from nextpoi.errors import NextPoiError
from nextpoi.models.contract import Model
from nextpoi.ranking.ranks import top_places
from nextpoi.recommender.answers import Answer, Recommendation
from nextpoi.recommender.outlook import outlook
from nextpoi.recommender.requests import Asked, QueryMaker


def _one_by_one(model: Model, queries: Queries) -> Iterator[tuple[Ints, Floats]]:
    for batch, top in top_places(model, queries):
        starts = top.query.searchsorted(np.arange(batch.stop - batch.start + 1)).tolist()
        yield from ((top.poi[a:b], top.score[a:b]) for a, b in pairwise(starts))


def answer_all(
    model: Model, maker: QueryMaker, asked: Sequence[Asked]
) -> list[Answer | NextPoiError]:
    """Each gets just what it would alone. One's mistake is returned, and spares the others."""
    alike: dict[tuple[int, int, bool], list[int]] = {}
    for index, (_, _, query, _) in enumerate(asked):
        alike.setdefault((id(query.eligibility), query.k, query.at is None), []).append(index)
    answers: dict[int, Answer | NextPoiError] = {}
    for group in alike.values():
        found = _one_by_one(model, Queries.joined([asked[index].query for index in group]))
        for index, (pois, scores) in zip(group, found, strict=True):
            user, request, query, notes = asked[index]
            answer = Answer.of(user, query, pois, scores, maker.public, notes)
            try:
                if request.explain:
                    explained = map(Recommendation.explained_by, answer, model.explain(query, pois))
                    answer = replace(answer, recommendations=list(explained))
                if request.next_category or request.next_region:
                    categories, regions = outlook(
                        model,
                        query,
                        maker.public,
                        category=request.next_category,
                        region=request.next_region,
                    )
                    answer = replace(answer, next_category=categories, next_region=regions)
                answers[index] = answer
            except NextPoiError as error:
                answers[index] = error
    return [answers[index] for index in range(len(asked))]
