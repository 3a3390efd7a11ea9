"""Recall, NDCG and MRR from the targets' ranks, with intervals from a bootstrap over users."""

from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Floats, Ints, blocks

CUTOFFS = (1, 5, 10, 20)
METRICS = (*(f"{kind}@{k}" for kind in ("recall", "ndcg") for k in CUTOFFS), "mrr")
HEADINGS = {
    "recall@1": "R@1",
    "recall@5": "R@5",
    "recall@10": "R@10",
    "ndcg@10": "NDCG@10",
    "mrr": "MRR",
}
HEADLINE = tuple(HEADINGS)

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


def resampled_sums(totals: Floats | Ints, targets: Ints, resamples: int) -> Floats:
    """Resamples of users, by the rows of `totals` and then `targets`, which have one for each."""
    rng, users, table = np.random.default_rng(0), len(targets), np.vstack((totals, targets)).T
    sums = []
    for block in blocks(resamples, max(1, (1 << 18) // users)):
        count = block.stop - block.start
        drawn = rng.integers(users, size=(count, users)) + users * np.arange(count)[:, None]
        sums.append(np.bincount(drawn.ravel(), minlength=count * users).reshape(count, -1) @ table)
    return np.concatenate(sums)


def summarise(ranks: Floats, users: Ints) -> Scores:
    """Means and 95% intervals from ranks that are seeds by queries.

    Users are resampled whole, because one user's queries are far from independent.
    """
    if not len(users):
        return Scores(0, {}, {})
    _, user, targets = np.unique(users, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(user, per_query(m, ranks).mean(axis=0)) for m in METRICS])
    drawn = resampled_sums(sums, targets, _RESAMPLES)
    low, high = np.quantile(drawn[:, :-1] / drawn[:, -1:], [0.025, 0.975], axis=0).tolist()
    means = (sums.sum(axis=1) / len(users)).tolist()
    intervals = dict(zip(METRICS, zip(low, high, strict=True), strict=True))
    return Scores(len(users), dict(zip(METRICS, means, strict=True)), intervals)
