"""Bayesian search over a model's options, on validation NDCG@10."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from nextpoi.errors import FileError, ModelError, OptionError
from nextpoi.evaluation.fitting import fit_on_split
from nextpoi.evaluation.harness import Harness
from nextpoi.evaluation.metrics import per_query
from nextpoi.files import StrPath, check_writable, replacing
from nextpoi.models.contract import Between, Model
from nextpoi.models.registry import make_models
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks
from nextpoi.shelf import Kept
from nextpoi.tables import Table, Tabular

if TYPE_CHECKING:
    import optuna

_MARK = "# Chosen by nextpoi tune"


@dataclass(frozen=True)
class Trial:
    """`ndcg` is that of its best epoch. A `pruned` one was stopped for lagging behind others."""

    options: dict[str, Any]
    ndcg: float
    seconds: float
    pruned: bool
    error: str | None = None


@dataclass(frozen=True, repr=False)
class Tuning(Tabular):
    """Each model's trials. The first has its options as they were."""

    protocol: str
    fingerprint: str
    trials: dict[str, list[Trial]]
    failures: dict[str, str]
    notes: list[str]

    def best_trial(self, model: str) -> Trial:
        return max(self.trials[model], key=lambda trial: (not trial.pruned, trial.ndcg))

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """The best, as `train` and `evaluate` take them."""
        return {model: self.best_trial(model).options for model in self.trials}

    def save(self, path: StrPath) -> None:
        """As TOML, for `--config`. An earlier file's tables for other models are kept."""
        target, lines = check_config_path(path), []
        for model, options in self.options.items():
            ndcg = self.best_trial(model).ndcg
            lines += [
                f"[{json.dumps(model)}]",
                f"# Validation NDCG@10 {ndcg:.4f} on split {self.fingerprint}",
            ]
            lines += [
                *(
                    f"{key} = {json.dumps(value)}"
                    for key, value in options.items()
                    if value is not None
                ),
                "",
            ]
        head, *earlier = re.split(
            r"(?m)^(?=\[)", target.read_text("utf-8") if target.exists() else ""
        )
        kept = [
            table for table in earlier if table.partition("]")[0].strip('[" ') not in self.trials
        ]
        with replacing(path) as draft:
            draft.write_text(
                "".join(
                    [head or f"{_MARK}\n\n", *(f"{t.rstrip()}\n\n" for t in kept), "\n".join(lines)]
                ),
                encoding="utf-8",
            )

    def tables(self) -> list[Table]:
        columns = {
            "model": "",
            "trials": "d",
            "pruned": "d",
            "before": ".4f",
            "best": ".4f",
            "options": "",
        }
        rows = [
            [
                model,
                len(trials),
                sum(trial.pruned for trial in trials),
                trials[0].ndcg,
                self.best_trial(model).ndcg,
                " ".join(f"{key}={value}" for key, value in self.options[model].items())
                or "the defaults",
            ]
            for model, trials in self.trials.items()
        ]
        note = (
            "The best of many trials runs high. For a score to report, evaluate on the test part."
        )
        failed = Table("failures", "Failed", {"model": "", "why": ""}, [*self.failures.items()])
        return [
            Table("tuning", "Validation NDCG@10", columns, rows, note),
            *[failed] * bool(self.failures),
        ]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"options": self.options}


def check_config_path(path: StrPath, *inputs: StrPath | None) -> Path:
    target = check_writable(path, *inputs)
    if target.exists() and target.stat().st_size:
        with target.open("rb") as stream:
            if stream.read(len(_MARK)) != _MARK.encode():
                raise FileError(f"{path} exists and is not from nextpoi tune. Choose another name.")
    return target


class _PrunedError(Exception):
    pass


def tune(
    harness: Harness, models: Mapping[str, Model], fixed: Mapping[str, set[str]], trials: int
) -> Tuning:
    """`harness` scores the validation part. `fixed` are each model's options to leave alone."""
    found, failures = harness.each(
        models, lambda label, model: _search(harness, model, fixed[label], trials)
    )
    notes = harness.notes + harness.shelf.notes()
    return Tuning(harness.protocol.name, harness.split.fingerprint, found, failures, notes)


def _search(harness: Harness, model: Model, fixed: set[str], count: int) -> list[Trial]:
    import optuna  # slow to import

    space = {key: values for key, values in model.search_space.items() if key not in fixed}
    if not space:
        raise OptionError(f"{model.name} has no options left to tune. Choose another model.")
    if any(None in values for values in space.values()):
        raise OptionError(
            f"{model.name}'s search space holds None, which TOML cannot. Use a number."
        )
    verbosity, startup = optuna.logging.get_verbosity(), max(2, min(10, count // 3))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=startup, seed=harness.settings.seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=8),
    )
    optuna.logging.set_verbosity(verbosity)
    given = {
        key: value for key, value in model.options.model_dump(mode="json").items() if key in fixed
    }
    trials: list[Trial] = []
    for number in range(count):
        asked = study.ask() if number else None
        drawn = (
            {key: _suggest(asked, key, values) for key, values in space.items()} if asked else {}
        )
        same = (trial for trial in trials if trial.options == given | drawn)
        trials.append(trial := next(same, None) or _try(harness, model, given | drawn, asked))
        if asked:
            states = optuna.trial.TrialState
            study.tell(
                asked,
                None if trial.pruned else trial.ndcg,
                states.PRUNED if trial.pruned else states.COMPLETE,
            )
        outcome = trial.error or f"NDCG@10 {trial.ndcg:.4f}{', pruned' * trial.pruned}"
        harness.progress.say(
            f"{model.name}, trial {number + 1} of {count}: {outcome} {drawn or ''}"
        )
    if all(trial.error for trial in trials):
        raise ModelError(trials[0].error)
    return trials


def _suggest(trial: "optuna.Trial", key: str, values: Between | list[Any]) -> Any:
    if isinstance(values, Between):
        return float(f"{trial.suggest_float(key, values.low, values.high, log=values.log):.3g}")
    return trial.suggest_categorical(key, values)


def _try(
    harness: Harness, base: Model, options: dict[str, Any], asked: "optuna.Trial | None"
) -> Trial:
    curve: list[float] = []

    def watch(ndcg: float) -> None:
        curve.append(ndcg)
        if asked:
            asked.report(max(curve), len(curve))
            if asked.should_prune():
                raise _PrunedError

    def run() -> Kept:
        started, pruned = perf_counter(), False
        try:
            fit_on_split(model, harness.split, harness.settings, Progress(), watch)
            ranks = None if curve else target_ranks(model, harness.queries, harness.targets)
        except _PrunedError:
            pruned, ranks = True, None
        ndcg = max(curve) if ranks is None else float(per_query("ndcg@10", ranks).mean())
        return {
            "ndcg": ndcg,
            "seconds": perf_counter() - started,
            "pruned": pruned,
            "curve": curve,
        }, {}

    try:
        [model] = make_models([base], options)
        # Whether a trial is pruned depends on those before it.
        earlier = [(t.params, t.value) for t in asked.study.trials] if asked else None
        facts, _ = harness.kept(["tune", earlier], model, harness.settings.seed, run)
    except Exception as error:  # such as running out of memory, which other options may not
        return Trial(options, 0.0, 0.0, pruned=True, error=str(error) or repr(error))
    if asked and not curve:  # it was kept, and the pruner has yet to see it
        for step, ndcg in enumerate(facts["curve"], 1):
            asked.report(max([ndcg, *facts["curve"][:step]]), step)
    return Trial(options, facts["ndcg"], facts["seconds"], facts["pruned"])
