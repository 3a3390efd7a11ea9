"""Whether one model is really ahead of another. Users, not queries, are the independent units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.evaluation.metrics import HEADLINE, per_query, resampled_means


@dataclass(frozen=True)
class Comparison:
    """A model's metric less its rival's. Both p-values are two-sided, with Holm's correction."""

    rival: str
    difference: float
    interval: tuple[float, float]
    p_t_test: float
    p_bootstrap: float


def holm(p_values: Floats) -> Floats:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def paired_t_test(differences: Floats | Ints) -> float:
    from scipy.special import stdtr  # scipy.stats would take longer to import than this to run

    if len(differences) < 2 or not differences.any():
        return 1.0
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    return (
        float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0
    )


def compare(
    ranks: Mapping[str, Floats], users: Ints, reference: str | None = None
) -> dict[str, dict[str, Comparison]]:
    """For each model and metric, against the best other model, or else against `reference`.

    `ranks` are seeds by queries. The tests pair each user's totals, averaged over the seeds, so
    they are about the very difference that the metrics show.
    """
    found: dict[str, dict[str, Comparison]] = {name: {} for name in ranks}
    if len(ranks) < 2:
        return found
    _, user, targets = np.unique(users, return_inverse=True, return_counts=True)
    keys = [(metric, name) for metric in HEADLINE for name in ranks]
    totals = {
        (m, name): np.bincount(user, per_query(m, ranks[name]).mean(axis=0)) for m, name in keys
    }
    resamples = int(np.clip(5e7 // len(targets), 1000, 10_000))
    resampled = dict(
        zip(keys, resampled_means(np.stack([*totals.values()]), targets, resamples).T, strict=True)
    )
    for metric in HEADLINE:
        best, second, *_ = sorted(ranks, key=lambda name: -totals[metric, name].sum())
        leader = reference or best
        others, rows = [name for name in ranks if name != leader], []
        for name in others:
            gaps = totals[metric, name] - totals[metric, leader]
            gap, drawn = (
                gaps.sum() / len(users),
                resampled[metric, name] - resampled[metric, leader],
            )
            as_far = (np.abs(drawn - gap) >= abs(gap)).sum() if len(gaps) > 1 else resamples
            low, high = np.quantile(drawn, [0.025, 0.975])
            rows.append((gap, low, high, paired_t_test(gaps), (as_far + 1) / (resamples + 1)))
        table = np.array(rows)
        table[:, 3], table[:, 4] = holm(table[:, 3]), holm(table[:, 4])
        for name, (gap, low, high, *p_values) in zip(others, table.tolist(), strict=True):
            found[name][metric] = Comparison(leader, gap, (low, high), *p_values)
            if name == second and not reference:
                found[best][metric] = Comparison(second, -gap, (-high, -low), *p_values)
    return found
