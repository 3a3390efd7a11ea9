"""What a mask that depends on the label does to a score. This is its only use in the product."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from nextpoi.data.arrays import Floats
from nextpoi.evaluation.harness import Harness
from nextpoi.evaluation.results import Result
from nextpoi.evaluation.tabulation import METRIC_COLUMNS
from nextpoi.models.contract import Model
from nextpoi.models.yardsticks import Frequent
from nextpoi.ranking.ranks import dense_batch_size, offers
from nextpoi.studies.study import Study
from nextpoi.tables import Table

_WARNING = (
    "The masked scores are INVALID, and must never be reported as a model's accuracy. The mask "
    "hides all of a user's training places except the target, so it needs the answer. Diff-POI's "
    "public code applies it. That MRHL's authors did is an inference from their figures: their "
    "code was not found, and they filter places more loosely than some copies of the log do."
)


def masked_ranks(harness: Harness, model: Model) -> Floats:
    train, queries, targets = harness.split.train, harness.queries, harness.targets
    ranks, width = np.empty(len(queries)), np.int64(len(queries.places))
    visited = np.unique(train.user * width + train.checkins.poi)
    for batch, offer in offers(model, queries, dense_batch_size(queries)):
        own, found = offer.scores_of(targets[batch]), offer.leaders(len(queries.places))
        query, poi, _ = found.take(found.score >= own[found.query])
        keys = queries.user[batch][query] * width + poi
        was_visited = visited.take(visited.searchsorted(keys), mode="clip") == keys
        counted = query[~was_visited | (poi == targets[batch][query])]
        ranks[batch] = np.where(own > -np.inf, np.bincount(counted, minlength=len(own)), np.inf)
    return ranks


def leak(harness: Harness, models: Mapping[str, Model]) -> Study:
    """The same weights, ranked with and without the mask."""

    def both(label: str, model: Model) -> tuple[Result, Result]:
        outcomes = harness.outcomes(label, model, {"masked": partial(masked_ranks, harness)})
        masked = harness.summary(f"{label}, masked (INVALID)", model, outcomes, "masked")
        return harness.summary(label, model, outcomes), replace(masked, calibration={}, sides={})

    pairs, failures = harness.each(models, both)
    if Frequent.name not in pairs:
        pairs[Frequent.name] = both(Frequent.name, Frequent())
    evaluation = harness.evaluation([honest for honest, _ in pairs.values()], failures)
    evaluation = replace(evaluation, results=[r for pair in pairs.values() for r in pair])
    rows = [[result.model, *result.headline.values()] for result in evaluation.results]
    table = Table(
        "leak",
        f"With and without the mask ({evaluation.title})",
        {"model": "", **METRIC_COLUMNS},
        rows,
        _WARNING,
    )
    return Study("leak", ", ".join(models), evaluation, [table], [_WARNING])
