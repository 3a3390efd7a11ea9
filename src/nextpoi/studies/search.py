"""Bayesian search over one model's options, by one process or by several that share a database."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from time import perf_counter
from typing import Any

import optuna
import sqlalchemy as sql
from optuna.trial import TrialState

from nextpoi.databases import postgres_url
from nextpoi.errors import ModelError, OptionError, StoreError, needing_extra, unknown_name
from nextpoi.evaluation.fitting import fit_on_split
from nextpoi.evaluation.harness import Harness
from nextpoi.evaluation.metrics import per_query
from nextpoi.files import StrPath, check_writable, is_database_url, one_writer
from nextpoi.models.contract import Between, Model
from nextpoi.models.registry import make_models
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks
from nextpoi.shelf import Kept, code_digest
from nextpoi.studies.tuning import Trial, Tuning


class _PrunedError(Exception):
    pass


def tune(
    harness: Harness,
    models: dict[str, Model],
    fixed: dict[str, set[str]],
    trials: int,
    storage: StrPath | None,
) -> Tuning:
    """`harness` scores the validation part. `fixed` are each model's options to leave alone."""
    with _opened(storage) as shared:
        found, failures = harness.each(
            models, lambda label, model: _search(harness, model, fixed[label], trials, shared)
        )
    notes = harness.notes + harness.shelf.notes()
    return Tuning(harness.protocol.name, harness.split.fingerprint, found, failures, notes)


@contextmanager
def _opened(where: StrPath | None) -> Iterator[optuna.storages.RDBStorage | None]:
    verbosity, shared = optuna.logging.get_verbosity(), None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield (shared := None if where is None else _connect(where))
    except (sql.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise StoreError(f"Cannot use --storage: {cause}") from None
    finally:
        optuna.logging.set_verbosity(verbosity)
        if shared:
            shared.engine.dispose()


def _connect(where: StrPath) -> optuna.storages.RDBStorage:
    """The first process makes the tables, while any others wait."""
    if is_database_url(where):
        url = postgres_url(str(where))
        with needing_extra("postgres", "A PostgreSQL storage"):
            engine = sql.create_engine(url, poolclass=sql.NullPool)
        with engine.begin() as db:
            db.exec_driver_sql("SELECT pg_advisory_xact_lock(7262)")
            return optuna.storages.RDBStorage(url.render_as_string(hide_password=False))
    url = sql.URL.create("sqlite", database=str(check_writable(where)))
    with one_writer(where):
        return optuna.storages.RDBStorage(str(url), {"connect_args": {"timeout": 60}})


def _space(model: Model, fixed: set[str]) -> dict[str, Between | list[Any]]:
    space = {key: values for key, values in model.search_space.items() if key not in fixed}
    for key in space.keys() - model.options_type.model_fields:
        raise unknown_name(
            f"option in {model.name}'s search space", key, model.options_type.model_fields
        )
    if not space:
        raise OptionError(f"{model.name} has no options left to tune. Choose another model.")
    if any(None in values for values in space.values()):
        raise OptionError(
            f"{model.name}'s search space holds None, which TOML cannot. Use a number."
        )
    return space


def _search(
    harness: Harness,
    model: Model,
    fixed: set[str],
    count: int,
    storage: optuna.storages.RDBStorage | None,
) -> list[Trial]:
    space, options = _space(model, fixed), model.options.model_dump(mode="json")
    given, settings = {key: options[key] for key in options if key in fixed}, harness.settings
    identity = [harness.split.digest, options, space, settings.model_dump(exclude={"device"})]
    digest = hashlib.sha256(json.dumps([*identity, code_digest()]).encode()).hexdigest()
    study = optuna.create_study(
        storage=storage,
        study_name=f"{model.name}-{digest[:16]}",
        load_if_exists=True,
        direction="maximize",
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=max(2, min(10, count // 3)),
            seed=None if storage else settings.seed,  # or every process would draw the same
        ),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=8),
    )

    def said(trial: Trial, number: int) -> dict[str, Any]:
        outcome = trial.error or f"NDCG@10 {trial.ndcg:.4f}{', pruned' * trial.pruned}"
        harness.progress.say(f"{model.name}, trial {number} of {count}: {outcome} {trial.options}")
        return asdict(trial)

    if "first" not in study.user_attrs:
        study.set_user_attr("first", said(_try(harness, model, given, None), 1))
    while len(trials := _finished(study)) < count:
        asked = study.ask()
        drawn = given | {key: _suggest(asked, key, values) for key, values in space.items()}
        same = (trial for trial in trials if trial.options == drawn)
        trial = next(same, None) or _try(harness, model, drawn, asked)
        asked.set_user_attr("trial", said(trial, len(_finished(study)) + 1))
        state = TrialState.PRUNED if trial.pruned else TrialState.COMPLETE
        study.tell(asked, None if trial.pruned else trial.ndcg, state)
    if all(trial.error for trial in trials):
        raise ModelError(trials[0].error)
    return trials


def _finished(study: optuna.Study) -> list[Trial]:
    """By every process. The trial of one that was killed is never among them."""
    done = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
    return [Trial(**t) for t in (study.user_attrs["first"], *(t.user_attrs["trial"] for t in done))]


def _suggest(trial: optuna.Trial, key: str, values: Between | list[Any]) -> Any:
    if isinstance(values, Between):
        return float(f"{trial.suggest_float(key, values.low, values.high, log=values.log):.3g}")
    return trial.suggest_categorical(key, values)


def _try(
    harness: Harness, base: Model, options: dict[str, Any], asked: optuna.Trial | None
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
