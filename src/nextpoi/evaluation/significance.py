"""Whether one model is really ahead of another. Users, not queries, are the independent units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.evaluation.metrics import HEADLINE, per_query, resampled_sums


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
    resamples = int(np.clip(1e7 // len(targets), 1000, 10_000))
    leaders: dict[str, list[str]] = {}
    gaps: dict[tuple[str, str], Floats | Ints] = {}
    for metric in HEADLINE:
        totals = {
            name: np.bincount(user, per_query(metric, own).mean(axis=0))
            for name, own in ranks.items()
        }
        leaders[metric] = sorted(totals, key=lambda name: (name != reference, -totals[name].sum()))
        leader, *others = leaders[metric]
        gaps |= {(metric, name): totals[name] - totals[leader] for name in others}
    table = np.array([*gaps.values()], float)
    drawn = resampled_sums(np.vstack((table, table**2)), targets, resamples)
    sums, squares = np.split(drawn[:, :-1], 2, axis=1)
    low, high = np.quantile(sums / drawn[:, -1:], [0.025, 0.975], axis=0)
    p_values = [*map(paired_t_test, table)], _studentised(table, sums, squares)
    corrected = (
        [p for own in np.split(np.array(ps), len(HEADLINE)) for p in holm(own)] for ps in p_values
    )
    rows = np.array([table.sum(axis=1) / len(users), low, high, *corrected]).T.tolist()
    for (metric, name), (gap, least, most, *ps) in zip(gaps, rows, strict=True):
        leader, second, *_ = leaders[metric]
        found[name][metric] = Comparison(leader, gap, (least, most), *ps)
        if name == second and not reference:
            found[leader][metric] = Comparison(second, -gap, (-most, -least), *ps)
    return found


def _studentised(gaps: Floats | Ints, sums: Floats, squares: Floats) -> Floats:
    """Bootstrap p-values. Without each resample's own spread, few users would give false alarms."""
    users, mean, means = gaps.shape[1], gaps.mean(axis=1), sums / gaps.shape[1]
    spreads = np.sqrt(np.maximum(squares / users - means**2, 0))
    as_far = np.abs(means - mean) * gaps.std(axis=1) >= np.abs(mean) * spreads - 1e-7
    return (as_far.sum(axis=0) + 1) / (len(sums) + 1)
