"""Recall, NDCG and MRR from the targets' ranks, with intervals from a bootstrap over users."""

from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Floats, Ints

CUTOFFS = (1, 5, 10, 20)
METRICS = (*(f"{kind}@{k}" for kind in ("recall", "ndcg") for k in CUTOFFS), "mrr")

_RESAMPLES = 1000


def per_query(metric: str, ranks: Floats) -> Floats:
    """What each query adds to a metric. A miss has an infinite rank, and adds 0."""
    if metric == "mrr":
        return 1 / ranks
    kind, k = metric.split("@")
    return (ranks <= int(k)) * (1.0 if kind == "recall" else 1 / np.log2(ranks + 1))


@dataclass(frozen=True)
class Scores:
    """Metrics over one group of targets; empty if the group is."""

    targets: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


def summarise(ranks: Floats, users: Ints) -> Scores:
    """Means and 95% intervals from ranks that are seeds by queries.

    Users are resampled whole, because one user's queries are far from independent.
    """
    if not len(users):
        return Scores(0, {}, {})
    _, user, targets = np.unique(users, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(user, per_query(m, ranks).mean(axis=0)) for m in METRICS])
    totals = np.vstack((sums, targets))
    rng, n = np.random.default_rng(0), len(targets)
    resampled = np.array(
        [totals @ np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(_RESAMPLES)]
    )
    low, high = np.quantile(resampled[:, :-1] / resampled[:, -1:], [0.025, 0.975], axis=0).tolist()
    means = (sums.sum(axis=1) / len(users)).tolist()
    intervals = dict(zip(METRICS, zip(low, high, strict=True), strict=True))
    return Scores(len(users), dict(zip(METRICS, means, strict=True)), intervals)
