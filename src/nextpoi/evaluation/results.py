"""What an evaluation found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from nextpoi.data.arrays import Floats
from nextpoi.errors import unknown_name
from nextpoi.evaluation.metrics import Scores
from nextpoi.models.contract import Epoch

HEADLINE = ("recall@1", "recall@5", "recall@10", "ndcg@10", "mrr")


@dataclass(frozen=True)
class Result:
    """One model's scores, averaged over its seeds.

    Attributes:
        deviations: Each metric's standard deviation over seeds; empty for a single seed.
        same_region, cross_region: By whether the day of a query's latest check-in lies in one
            region so far. Both are empty for a log with neither coordinates nor regions.
        sides: For a model that predicts the next region or category, the scores of that.
        calibration: For a model that gives probabilities, how far they are from the hit rates.
        channel_weights: For MCMG, each group of queries' weight for each channel.
        unreachable: Targets that were not a candidate, or that the model gave no score.
        curves: For each seed, its epochs.
        ranks: Seeds by targets, infinite for a miss.
    """

    model: str
    options: dict[str, Any]
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    deviations: dict[str, float]
    revisits: Scores
    new_places: Scores
    same_region: Scores
    cross_region: Scores
    sides: dict[str, Scores]
    calibration: dict[str, float]
    channel_weights: dict[str, dict[str, float]]
    unreachable: int
    train_seconds: float
    epochs: int
    notes: list[str]
    curves: list[list[Epoch]] = field(repr=False)
    ranks: Floats = field(repr=False, compare=False)

    @property
    def headline(self) -> dict[str, float]:
        return {name: self.metrics[name] for name in HEADLINE}

    def to_dict(self) -> dict[str, Any]:
        values = {key: value for key, value in vars(self).items() if key != "ranks"}
        return values | {
            **{key: asdict(value) for key, value in values.items() if isinstance(value, Scores)},
            "sides": {side: asdict(scores) for side, scores in self.sides.items()},
            "curves": [[epoch._asdict() for epoch in curve] for curve in self.curves],
        }


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Results under one protocol. Index it by a model's name."""

    protocol: str
    thresholds: dict[str, Any]
    part: str
    time_given: bool
    new_only: bool
    seeds: list[int]
    targets: int
    stages: dict[str, dict[str, int]]
    fingerprint: str
    leak_checked_queries: int
    notes: list[str]
    results: list[Result]

    def __getitem__(self, model: str) -> Result:
        by_name = {result.model: result for result in self.results}
        if model not in by_name:
            raise unknown_name("model", model, by_name)
        return by_name[model]

    @property
    def title(self) -> str:
        mode = "time-given" if self.time_given else "time-blind"
        scope = ", new places only" if self.new_only else ""
        return f"{self.protocol}, {mode}{scope}: {self.targets:,} {self.part} targets"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"results": [result.to_dict() for result in self.results]}

    def __repr__(self) -> str:
        width = max(len(result.model) for result in self.results)
        lines = [self.title, " " * width + "".join(f"{name:>11}" for name in HEADLINE)]
        for result in self.results:
            values = "".join(f"{value:11.3f}" for value in result.headline.values())
            lines.append(result.model.ljust(width) + values)
        return "\n".join(lines)
