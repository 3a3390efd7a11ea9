"""Fitting a model on a split: it gets the training rows, and one number about validation."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from nextpoi.data.log import Part
from nextpoi.errors import DataError
from nextpoi.evaluation.metrics import per_query
from nextpoi.evaluation.split import Split
from nextpoi.models.contract import Fit, Model, Run
from nextpoi.options import Options
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks
from nextpoi.shelf import Slot


class Settings(Options):
    """What a user chooses about a run, whatever the model."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    time_given: bool = False
    new_only: bool = False


def fit_on_split(
    model: Model,
    split: Split,
    settings: Settings,
    progress: Progress,
    watch: Callable[[float], None] = lambda _: None,
    checkpoint: Slot | None = None,
) -> Fit:
    """`watch` is told each validation score."""
    rows = split.targets(Part.VALIDATION, settings.new_only)
    if model.stops_early and not len(rows):
        raise DataError(
            f"{split.log.source.name} is too small to split: its validation part has nothing to "
            f"predict, so {model.name} cannot choose when to stop. Use a longer log, or fix the "
            "length with --set patience=0 --set epochs=N."
        )
    if len(rows) > model.validation_targets:
        rows = rows[np.linspace(0, len(rows) - 1, model.validation_targets, dtype=np.int64)]
    queries = split.queries(rows, settings.time_given, settings.new_only)

    def validate(candidate: Model) -> float:
        ranks = target_ranks(candidate, queries, split.log.checkins.poi[rows])
        watch(ndcg := float(per_query("ndcg@10", ranks).mean()))
        return ndcg

    run = Run(
        split.train_targets,
        settings.seed,
        settings.device,
        settings.time_given,
        validate if len(rows) else None,
        progress=progress,
        checkpoint=checkpoint,
    )
    return model.fitted_on(split.train, run)
