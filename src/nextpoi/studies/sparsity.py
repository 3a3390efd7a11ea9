"""Accuracy for the most and least active users, and for long and short histories."""

from collections.abc import Mapping

import numpy as np

from nextpoi.data.arrays import Ints
from nextpoi.evaluation.harness import Harness
from nextpoi.evaluation.metrics import HEADLINE, summarise
from nextpoi.evaluation.results import Evaluation
from nextpoi.evaluation.tabulation import METRIC_COLUMNS
from nextpoi.models.contract import Model
from nextpoi.studies.study import Study
from nextpoi.tables import Table

GROUPS = ("inactive", "normal", "active")


def thirds(sizes: Ints) -> Ints:
    """0 for the smallest 30%, 2 for the largest 30% and else 1. Ties keep their order."""
    rank, edge = np.argsort(np.argsort(sizes, kind="stable")), len(sizes) * 3 // 10
    return (rank >= edge).astype(np.int64) + (rank >= len(sizes) - edge)


def sparsity(harness: Harness, models: Mapping[str, Model]) -> Study:
    evaluation, train, queries = harness.evaluate(models), harness.split.train, harness.queries
    users, user = np.unique(queries.user, return_inverse=True)
    days = np.bincount(train.user[train.opens_day()], minlength=len(harness.split.log.users))[users]
    by_user = "user", "By the user's days in training", thirds(days)[user], days[user]
    by_length = (
        "history",
        "By the check-ins in the history",
        thirds(queries.lengths),
        queries.lengths,
    )
    tables = [_table(evaluation, queries.user, *grouping) for grouping in (by_user, by_length)]
    return Study("sparsity", ", ".join(models), evaluation, tables)


def _table(
    evaluation: Evaluation, user: Ints, name: str, title: str, group: Ints, size: Ints
) -> Table:
    rows = []
    for result in evaluation.results:
        for number in np.unique(group):
            own = group == number
            scores = summarise(result.ranks[:, own], user[own])
            span = f"{size[own].min():,} to {size[own].max():,}"
            rows.append(
                [
                    result.model,
                    GROUPS[number],
                    span,
                    scores.targets,
                    *map(scores.metrics.get, HEADLINE),
                ]
            )
    columns = {"model": "", "group": "", "range": "s", "targets": ",", **METRIC_COLUMNS}
    return Table(f"sparsity-{name}", f"{title}, 30/40/30", columns, rows)
