"""What an evaluation found."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.errors import unknown_name
from nextpoi.evaluation.metrics import HEADLINE, Scores
from nextpoi.evaluation.significance import Comparison
from nextpoi.evaluation.split import Split
from nextpoi.evaluation.tabulation import tables_of
from nextpoi.models.contract import Epoch
from nextpoi.tables import Table, Tabular, frame_of

if TYPE_CHECKING:
    import polars as pl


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
        comparisons: For each headline metric, the test against the best rival.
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
    comparisons: dict[str, Comparison]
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
            "comparisons": {metric: asdict(test) for metric, test in self.comparisons.items()},
            "curves": [[epoch._asdict() for epoch in curve] for curve in self.curves],
        }


@dataclass(frozen=True, repr=False)
class Evaluation(Tabular):
    """Results under one protocol. Index it by a model's name. `failures` say why any is absent."""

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
    versions: dict[str, str]
    notes: list[str]
    results: list[Result]
    failures: dict[str, str]
    asked: tuple[Split, Ints] = field(compare=False)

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
        values = {key: value for key, value in vars(self).items() if key != "asked"}
        return values | {"results": [result.to_dict() for result in self.results]}

    def tables(self) -> list[Table]:
        return [table for table in tables_of(self) if table.rows]

    def all_notes(self) -> list[str]:
        checked = (
            f"Split {self.fingerprint}. Changing the future changed no score of a model fitted "
            "here, for "
            f"{self.leak_checked_queries} sampled queries."
        )
        return [*dict.fromkeys((checked, *self.notes, *(n for r in self.results for n in r.notes)))]

    def ranks_frame(self) -> "pl.DataFrame":
        """A row for each model, seed and target. `rank` is null for a miss."""
        (split, rows), seeds = self.asked, len(self.seeds)
        log, runs = split.log, seeds * len(self.results)
        targets = frame_of(
            {
                "query": split.query_ids(rows),
                "user": [*log.users.take(log.user[rows])],
                "poi": [*log.places.ids.take(log.checkins.poi[rows])],
                "is_new": log.is_first_visit[rows],
            }
        )
        labels = frame_of(
            {
                "model": [r.model for r in self.results for _ in self.seeds],
                "seed": self.seeds * len(self.results),
            }
        )
        ranks = frame_of({"rank": np.concatenate([r.ranks.ravel() for r in self.results])})["rank"]
        whole = labels[np.repeat(np.arange(runs), len(rows))].hstack(
            targets[np.tile(np.arange(len(rows)), runs)]
        )
        return whole.with_columns(ranks.cast(int, strict=False))
