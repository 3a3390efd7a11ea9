"""Whether places that are given a chance of 30% turn out right 30% of the time."""

import numpy as np

from nextpoi import cluster
from nextpoi.data.arrays import Bools, Floats
from nextpoi.ranking.offers import Listed, Shared

_TOP = 10
_BINS = 10


class Calibration:
    """Watches the offers that are ranked, and keeps the best few probabilities of each."""

    def __init__(self) -> None:
        self._best: list[Floats] = []

    def watch(self, offer: Listed | Shared) -> None:
        best, top = np.full((len(offer), _TOP), -np.inf), offer.leaders(_TOP).best(_TOP)
        best[top.query, top.positions()] = top.score
        self._best.append(best)

    def errors(self, ranks: Floats) -> dict[str, float]:
        """Of the first place, and of the first ten together."""
        chances = np.concatenate([best for own in cluster.from_all(self._best) for best in own])
        right = ranks[:, None] == np.arange(1, _TOP + 1)
        return {f"error@{k}": calibration_error(chances[:, :k], right[:, :k]) for k in (1, _TOP)}


def calibration_error(chances: Floats, right: Bools) -> float:
    """The mean gap between probability and hit rate, over ten bins that are equally full."""
    offered = chances > -np.inf
    gaps = (chances - right)[offered][np.argsort(chances[offered], kind="stable")]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, _BINS)) / max(1, len(gaps)))
