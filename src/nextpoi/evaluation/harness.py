"""Fit, check for leaks and score each model under one protocol."""

from collections import Counter
from copy import deepcopy
from time import perf_counter
from typing import Literal

import numpy as np
from pydantic import Field

from nextpoi.data.arrays import Bools
from nextpoi.data.log import Log, Part
from nextpoi.data.regions import Regions, crosses_regions
from nextpoi.errors import DataError
from nextpoi.evaluation.calibration import Calibration
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.leak_check import LeakCheck
from nextpoi.evaluation.metrics import METRICS, per_query, summarise
from nextpoi.evaluation.protocols import GetNext, Given, Protocol, Timeline
from nextpoi.evaluation.results import Evaluation, Result
from nextpoi.evaluation.sides import side_ranks, side_scores
from nextpoi.models.contract import Model
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks


class EvaluationSettings(Settings):
    part: Literal["test", "validation"] = "test"
    seeds: int = Field(default=1, ge=1, le=1000)


def _means(by_seed: list[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([values[key] for values in by_seed])) for key in by_seed[0]}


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
        self.groups = self._groups()

    def _groups(self) -> dict[str, Bools]:
        """The kinds of query that each result is also given for."""
        log, regions = self.split.log, Regions.fit(self.split.train.places)
        new, (starts, day) = log.is_first_visit[self.rows], self.queries.last_day()
        crosses = crosses_regions(regions.of(log.places)[day.poi], starts)
        stays = ~crosses & (len(regions) > 0)
        return {"revisits": ~new, "new_places": new, "same_region": stays, "cross_region": crosses}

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
        targets, user = self.split.log.checkins.poi[self.rows], self.queries.user
        # Targets picked for being new are no fair sample of what the probabilities describe.
        is_calibrated = unfitted.gives_probabilities and not self.settings.new_only
        fits, seconds, by_seed, sides, errors = [], [], [], [], []
        for seed in self.seeds:
            self.progress.say(f"Training and scoring {label} (seed {seed})")
            model, started = deepcopy(unfitted), perf_counter()
            settings = self.settings.model_copy(update={"seed": seed})
            fits.append(fit_on_split(model, self.split, settings, self.progress))
            seconds.append(perf_counter() - started)
            self.leak_check.run(model)
            calibration = Calibration()
            watch = calibration.watch if is_calibrated else None
            by_seed.append(target_ranks(model, self.queries, targets, watch=watch))
            errors.append(calibration.errors(by_seed[-1]) if is_calibrated else {})
            sides.append(side_ranks(model, self.queries, targets))
        ranks = np.stack(by_seed)
        overall = summarise(ranks, user)
        varying = METRICS if len(ranks) > 1 else ()
        return Result(
            model=label,
            options=unfitted.options.model_dump(mode="json"),
            metrics=overall.metrics,
            intervals=overall.intervals,
            deviations={m: float(per_query(m, ranks).mean(axis=1).std(ddof=1)) for m in varying},
            **{name: summarise(ranks[:, kind], user[kind]) for name, kind in self.groups.items()},
            sides=side_scores(sides, user),
            calibration=_means(errors),
            channel_weights={
                group: _means([fit.channel_weights[group] for fit in fits])
                for group in fits[0].channel_weights
            },
            unreachable=round(np.isinf(ranks).sum() / len(ranks)),
            train_seconds=float(np.mean(seconds)),
            epochs=round(np.mean([fit.epochs for fit in fits])),
            notes=list(dict.fromkeys(note for fit in fits for note in fit.notes)),
            curves=[fit.curve for fit in fits],
            ranks=ranks,
        )

    def _notes(self) -> list[str]:
        notes = [*self.split.log.source.notes, *self.split.notes]
        if self.split.log.part is not None and not isinstance(self.protocol, GetNext | Given):
            notes.append("The file's own split is not used; --protocol given or getnext uses it.")
        if not isinstance(self.protocol, Timeline | Given):
            notes.append(
                "The papers' filters count test rows, which tells a model a little about the "
                "future. Report a --protocol timeline figure beside this one."
            )
        return notes
