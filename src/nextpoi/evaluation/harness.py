"""Fit, check for leaks and score each model under one protocol."""

from collections import Counter
from copy import deepcopy
from time import perf_counter
from typing import Literal

import numpy as np
from pydantic import Field

from nextpoi.data.log import Log, Part
from nextpoi.errors import DataError
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.leak_check import LeakCheck
from nextpoi.evaluation.metrics import METRICS, per_query, summarise
from nextpoi.evaluation.protocols import GetNext, Protocol, Timeline
from nextpoi.evaluation.results import Evaluation, Result
from nextpoi.models.contract import Model
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks


class EvaluationSettings(Settings):
    part: Literal["test", "validation"] = "test"
    seeds: int = Field(default=1, ge=1, le=1000)


class Harness:
    def __init__(
        self, log: Log, protocol: Protocol, settings: EvaluationSettings, progress: Progress
    ) -> None:
        self.protocol, self.settings, self.progress = protocol, settings, progress
        self.seeds = list(range(settings.seed, settings.seed + settings.seeds))
        self.split = split = protocol.split(log)
        self.rows = split.targets(Part[settings.part.upper()], settings.new_only)
        if not len(self.rows) or not len(split.train):
            raise DataError(
                f"{log.source.name} is too small to split: under {protocol.name}, its "
                f"{len(log):,} check-ins leave {len(split.train):,} to train on and "
                f"{len(self.rows):,} {settings.part} targets. A target needs an earlier check-in "
                "by the same user. Use a longer log or another --protocol."
            )
        self.queries = split.queries(self.rows, settings.time_given, settings.new_only)
        self.leak_check = LeakCheck(split.log, self.rows, self.queries)

    def evaluate(self, models: list[Model]) -> Evaluation:
        for model in models:
            model.check_needs(self.split.train)
        seen: Counter[str] = Counter()
        results = []
        for model in models:
            seen[model.name] += 1
            suffix = f"-{seen[model.name]}" if seen[model.name] > 1 else ""
            results.append(self._result(model, model.name + suffix))
        return Evaluation(
            protocol=self.protocol.name,
            thresholds=self.protocol.model_dump(),
            part=self.settings.part,
            time_given=self.settings.time_given,
            new_only=self.settings.new_only,
            seeds=self.seeds,
            targets=len(self.rows),
            stages=self.split.stages,
            fingerprint=self.split.fingerprint,
            leak_checked_queries=self.leak_check.size,
            notes=self._notes(),
            results=results,
        )

    def _result(self, unfitted: Model, label: str) -> Result:
        log, fits, seconds, by_seed = self.split.log, [], [], []
        for seed in self.seeds:
            self.progress.say(f"Training and scoring {label} (seed {seed})")
            model, started = deepcopy(unfitted), perf_counter()
            settings = self.settings.model_copy(update={"seed": seed})
            fits.append(fit_on_split(model, self.split, settings, self.progress))
            seconds.append(perf_counter() - started)
            self.leak_check.run(model)
            by_seed.append(target_ranks(model, self.queries, log.checkins.poi[self.rows]))
        ranks, user, new = np.stack(by_seed), self.queries.user, log.is_first_visit[self.rows]
        overall = summarise(ranks, user)
        varying = METRICS if len(ranks) > 1 else ()
        return Result(
            model=label,
            options=unfitted.options.model_dump(mode="json"),
            metrics=overall.metrics,
            intervals=overall.intervals,
            deviations={m: float(per_query(m, ranks).mean(axis=1).std(ddof=1)) for m in varying},
            revisits=summarise(ranks[:, ~new], user[~new]),
            new_places=summarise(ranks[:, new], user[new]),
            unreachable=round(np.isinf(ranks).sum() / len(ranks)),
            train_seconds=float(np.mean(seconds)),
            epochs=round(np.mean([fit.epochs for fit in fits])),
            notes=list(dict.fromkeys(note for fit in fits for note in fit.notes)),
            curves=[fit.curve for fit in fits],
            ranks=ranks,
        )

    def _notes(self) -> list[str]:
        notes = [*self.split.log.source.notes, *self.split.notes]
        if self.split.log.part is not None and not isinstance(self.protocol, GetNext):
            notes.append("The file's own split is not used; --protocol getnext would use it.")
        if not isinstance(self.protocol, Timeline):
            notes.append(
                "The papers' filters count test rows, which tells a model a little about the "
                "future. Report a --protocol timeline figure beside this one."
            )
        return notes
