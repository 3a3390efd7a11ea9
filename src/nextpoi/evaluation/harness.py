"""Fit, check for leaks and score each model under one protocol."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from time import perf_counter
from typing import Any, Literal

import numpy as np
from pydantic import Field

from nextpoi import cluster
from nextpoi.data.arrays import Bools, Floats
from nextpoi.data.log import Part
from nextpoi.data.regions import Regions, crosses_regions
from nextpoi.errors import DataError, NextPoiError
from nextpoi.evaluation.calibration import Calibration
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.leak_check import LeakCheck
from nextpoi.evaluation.outcomes import Outcome, result_of
from nextpoi.evaluation.protocols import GetNext, Given, Protocol
from nextpoi.evaluation.results import Evaluation, Result
from nextpoi.evaluation.sides import side_ranks
from nextpoi.evaluation.significance import compare
from nextpoi.evaluation.split import Split
from nextpoi.models.contract import Model
from nextpoi.models.registry import can_be_kept
from nextpoi.models.yardsticks import Frequent
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks
from nextpoi.shelf import Kept, Shelf, Slot, versions

# Other ways to rank the targets with a fitted model, by name.
Rankings = Mapping[str, Callable[[Model], Floats]]
_FEW_USERS = 30


class EvaluationSettings(Settings):
    part: Literal["test", "validation"] = "test"
    seeds: int = Field(default=1, ge=1, le=1000)


def labelled(models: Iterable[Model]) -> dict[str, Model]:
    """By name, with a number after a name that comes again."""
    seen: Counter[str] = Counter()
    found = {}
    for model in models:
        seen[model.name] += 1
        found[model.name + f"-{seen[model.name]}" * (seen[model.name] > 1)] = model
    return found


class Harness:
    """Splits once, for every model that it is then given."""

    def __init__(
        self,
        split: Split,
        protocol: Protocol,
        settings: EvaluationSettings,
        progress: Progress,
        shelf: Shelf | None = None,
    ) -> None:
        self.protocol, self.settings, self.progress = protocol, settings, progress
        self.shelf = shelf or Shelf(None, progress)
        self.seeds = list(range(settings.seed, settings.seed + settings.seeds))
        self.split, log = split, split.log
        cluster.check_same(lambda: split.digest)
        self.rows = split.targets(Part[settings.part.upper()], settings.new_only)
        if not len(self.rows) or not len(split.train):
            raise DataError(
                f"{log.source.name} is too small to split: under {protocol.name}, the "
                f"{len(log):,} check-ins kept leave {len(split.train):,} to train on and "
                f"{len(self.rows):,} {settings.part} targets. A target needs an earlier check-in "
                "by the same user. Use a longer log or another --protocol."
            )
        self.queries = split.queries(self.rows, settings.time_given, settings.new_only)
        self.targets = split.log.checkins.poi[self.rows]
        self.notes = self._notes()

    @cached_property
    def leak_check(self) -> LeakCheck:
        return LeakCheck(self.split.log, self.rows, self.queries)

    @cached_property
    def groups(self) -> dict[str, Bools]:
        """The kinds of query that each result is also given for."""
        log, regions = self.split.log, Regions.of_log(self.split.train)
        new, (starts, day) = log.is_first_visit[self.rows], self.queries.last_day()
        crosses = crosses_regions(regions.of(log.places)[day.poi], starts)
        stays = ~crosses & (len(regions) > 0)
        return {"revisits": ~new, "new_places": new, "same_region": stays, "cross_region": crosses}

    def evaluate(self, models: Mapping[str, Model], reference: str | None = None) -> Evaluation:
        """With `frequent` beside them. Some models' failure does not lose the others' results."""
        results, failures = self.each(models, self.result)
        return self.evaluation([*results.values()], failures, reference)

    def each(
        self, models: Mapping[str, Model], work: Callable[[str, Model], Any]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """What `work` gives for each model, and why it failed for the others."""
        for model in models.values():
            model.check_needs(self.split.train)
        cluster.from_each(lambda: self._check_memory(models.values()))
        done, errors = {}, {}
        for label, model in models.items():
            try:
                done[label] = work(label, model)
            except Exception as error:
                if cluster.size() > 1 and not isinstance(error, NextPoiError):
                    raise  # it may have struck this process alone, which is then out of step
                errors[label] = error
                if len(errors) == len(models):
                    raise next(iter(errors.values())) from None
                self.progress.say(f"{label} failed: {error}")
                traceback.clear_frames(error.__traceback__)  # they hold the model's memory
        return done, {
            label: str(error) if isinstance(error, NextPoiError) else repr(error)
            for label, error in errors.items()
        }

    def _check_memory(self, models: Iterable[Model]) -> None:
        for model in models:
            model.check_memory(self.split.train, self.settings.device)

    def evaluation(
        self, results: list[Result], failures: dict[str, str], reference: str | None = None
    ) -> Evaluation:
        if all(result.model != Frequent.name for result in results):
            results = [*results, self.result(Frequent.name, Frequent())]
        ranks = {result.model: result.ranks for result in results}
        comparisons = compare(ranks, self.queries.user, reference if reference in ranks else None)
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
            versions=versions(),
            notes=self.notes + self.shelf.notes(),
            results=[replace(r, comparisons=comparisons[r.model]) for r in results],
            failures=failures,
            asked=(self.split, self.rows),
        )

    def result(self, label: str, unfitted: Model) -> Result:
        return self.summary(label, unfitted, self.outcomes(label, unfitted))

    def summary(
        self, label: str, model: Model, outcomes: list[Outcome], which: str = "places"
    ) -> Result:
        options = model.options.model_dump(mode="json")
        return result_of(label, options, outcomes, self.queries.user, self.groups, which)

    def outcomes(self, label: str, unfitted: Model, also: Rankings | None = None) -> list[Outcome]:
        def outcome(seed: int) -> Outcome:
            def run() -> Kept:
                self.progress.say(f"Training and scoring {label} (seed {seed})")
                return self.run(deepcopy(unfitted), seed, also).to_keep()

            return Outcome.of(self.kept(["evaluate", *(also or ())], unfitted, seed, run))

        return [outcome(seed) for seed in self.seeds]

    def kept(self, purpose: Any, model: Model, seed: int, make: Callable[[], Kept]) -> Kept:
        return self._shelf_for(model).fetch(lambda: self._key(purpose, model, seed), make)

    def _shelf_for(self, model: Model) -> Shelf:
        return self.shelf if can_be_kept(model) else Shelf(None, self.progress)

    def _key(self, purpose: Any, model: Model, seed: int) -> list[Any]:
        settings = self.settings.model_dump(exclude={"seeds"}) | {"seed": seed}
        return [
            purpose,
            self.split.digest,
            model.name,
            model.options.model_dump(mode="json"),
            settings,
        ]

    def run(self, model: Model, seed: int, also: Rankings | None = None) -> Outcome:
        started, settings = perf_counter(), self.settings.model_copy(update={"seed": seed})
        checkpoint = Slot(self._shelf_for(model), lambda: self._key("checkpoint", model, seed))
        fit = fit_on_split(model, self.split, settings, self.progress, checkpoint=checkpoint)
        seconds = perf_counter() - started
        self.leak_check.run(model)
        # Targets picked for being new are no fair sample of what the probabilities describe.
        calibration = Calibration() if model.gives_probabilities and not settings.new_only else None
        ranks = target_ranks(
            model, self.queries, self.targets, watch=calibration.watch if calibration else None
        )
        others = {str(side): r for side, r in side_ranks(model, self.queries, self.targets).items()}
        others |= {name: rank(model) for name, rank in (also or {}).items()}
        checkpoint.remove()
        return Outcome(
            fit,
            seconds,
            calibration.errors(ranks) if calibration else {},
            {"places": ranks} | others,
        )

    def _notes(self) -> list[str]:
        notes = [*self.split.log.source.notes, *self.split.notes]
        if self.split.log.part is not None and not isinstance(self.protocol, GetNext | Given):
            notes.append("The file's own split is not used; --protocol given or getnext uses it.")
        if (users := len(np.unique(self.queries.user))) < _FEW_USERS:
            notes.append(f"With the targets of only {users} users, the intervals are too narrow.")
        if len(self.split.stages) > 1:
            notes.append(
                "The filters count test rows, which tells a model a little about the "
                "future. Report a plain --protocol timeline figure beside this one."
            )
        return notes
