"""Training for use, which ends with a model that knows the whole log."""

from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from pydantic import Field

from nextpoi import cluster
from nextpoi.data.log import Log
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.protocols import LatestTenth
from nextpoi.models.contract import Model, Run
from nextpoi.models.registry import can_be_kept
from nextpoi.ranking.private import MIN_VISITORS
from nextpoi.recommender.recommender import Recommender, TrainingRecord
from nextpoi.shelf import Shelf, Slot


class TrainSettings(Settings):
    min_visitors: int = Field(default=MIN_VISITORS, ge=0)


def train_on_everything(
    model: Model, log: Log, settings: TrainSettings, shelf: Shelf
) -> Recommender:
    """Choose the number of epochs on the newest tenth, then train afresh on all of the log."""
    started, progress, given = perf_counter(), shelf.progress, log
    shelf = shelf if can_be_kept(model) else Shelf(None, progress)

    def key(phase: Any) -> list[Any]:
        return [
            phase,
            given.digest,
            model.name,
            model.options.model_dump(mode="json"),
            settings.model_dump(),
        ]

    choosing = Slot(shelf, partial(key, "choosing"))
    model.check_needs(log)
    cluster.from_each(lambda: model.check_memory(given, settings.device))
    cluster.check_same(lambda: given.digest)
    epochs = ndcg = None
    if model.stops_early:
        progress.say("Choosing the number of epochs on the newest tenth of the log")
        split = LatestTenth(min_visitors=settings.min_visitors).split(log)
        trial = fit_on_split(model, split, settings, progress, checkpoint=choosing)
        del split  # with the graphs that were made of it
        epochs = trial.epochs or None
        ndcg = max((epoch.validation_ndcg or 0.0 for epoch in trial.curve), default=None)
        progress.say(f"Training on the whole log, to epoch {epochs}")
    final = Slot(shelf, partial(key, epochs))
    log = log.take(log.chronological)
    run = Run(
        np.flatnonzero(log.position > 0),
        settings.seed,
        settings.device,
        settings.time_given,
        epochs=epochs,
        progress=progress,
        checkpoint=final,
    )
    fit = model.fitted_on(log, run)
    choosing.remove()
    final.remove()
    record = TrainingRecord(
        seed=settings.seed,
        time_given=settings.time_given or model.always_learns_request_time,
        zoneless_as=log.source.zoneless_as,
        min_visitors=settings.min_visitors,
        epochs=fit.epochs,
        validation_ndcg=ndcg,
        train_seconds=perf_counter() - started,
        notes=[*log.source.notes, *fit.notes],
        channel_weights=fit.channel_weights,
    )
    return Recommender(model, log, record)
