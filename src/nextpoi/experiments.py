"""The Python calls that compare, tune and study models."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

import polars as pl

from nextpoi import cluster
from nextpoi.api import read
from nextpoi.data.log import Log
from nextpoi.errors import AmbiguousColumnError, OptionError, TooLargeError, unknown_name
from nextpoi.evaluation.harness import EvaluationSettings, Harness, labelled
from nextpoi.evaluation.presets import preset_named
from nextpoi.evaluation.protocols import Protocol, make_protocol
from nextpoi.evaluation.results import Evaluation
from nextpoi.evaluation.split import Split
from nextpoi.files import StrPath
from nextpoi.models.contract import Model
from nextpoi.models.registry import DEFAULT_MODEL, MODELS, make_models
from nextpoi.models.yardsticks import Frequent
from nextpoi.progress import Progress
from nextpoi.reading.writing import log_to_frame
from nextpoi.shelf import Shelf
from nextpoi.studies.efficiency import efficiency
from nextpoi.studies.leak import leak
from nextpoi.studies.outside import ranked_lists
from nextpoi.studies.sparsity import sparsity
from nextpoi.studies.study import Study
from nextpoi.studies.tuning import Tuning
from nextpoi.studies.variants import compare_variants, sweep

Models = str | Model | Iterable[str | Model] | None
_OF_SEVERAL = {"sparsity": sparsity, "efficiency": efficiency, "leak": leak}
STUDIES = ("ablation", "fusion", "sweep", *_OF_SEVERAL)


class Setup(TypedDict, total=False):
    """The keywords that `evaluate`, `study` and `tune` share.

    Attributes:
        protocol: `timeline`, `per-user`, `daily`, `getnext` or `given`. The default is `timeline`,
            or `given` for a log that was read from ready-made parts.
        thresholds: The protocol's own, such as `{"min_poi_checkins": 30}`.
        preset: A paper's data set, such as `mrhl-nyc`, which sets those two, the model and its
            options, unless you do.
        options: For every model that has them, or in a table under one model's name.
        part: Score `validation` while you make choices, and `test` to report.
        time_given: Tell the models when the next check-in happens.
        new_only: Score only first visits, with visited places taken out of the candidates.
        seeds: How many seeds to average over, counting up from `seed`.
        device: `auto`, `cpu` or `cuda`.
        keep: A folder for finished runs, which are then not run again unless `fresh`.
        progress: Show progress on standard error, as it does by default.
    """

    protocol: str | None
    thresholds: Mapping[str, Any] | None
    preset: str | None
    options: Mapping[str, Any] | None
    part: str
    time_given: bool
    new_only: bool
    seeds: int
    seed: int
    device: str
    keep: StrPath | None
    fresh: bool
    progress: bool


def read_for_preset(preset: str | None, source: Any, **reading: Any) -> Log:
    """As `read`, but a preset settles the ambiguous columns of its paper's own file."""
    try:
        return read(source, **reading)
    except AmbiguousColumnError:
        if not (preset and (settled := preset_named(preset).reading)):
            raise
    columns = settled["columns"] | dict(reading.get("columns") or {})
    return read(source, **reading | settled | {"columns": columns})


def _divide(
    log: Any, protocol: str | None, thresholds: Mapping[str, Any] | None, preset: str | None
) -> tuple[Protocol, Split]:
    log = log if isinstance(log, Log) else read_for_preset(preset, log)
    if preset:
        paper = preset_named(preset)
        protocol, thresholds = protocol or paper.protocol, paper.thresholds | dict(thresholds or {})
    rules = make_protocol(protocol, thresholds, log)
    return rules, rules.split(log)


def _why_not(model: Model, harness: Harness) -> str | None:
    if lacking := model.lacks(harness.split.train):
        return f", which needs {' and '.join(lacking)}."
    try:
        model.check_memory(harness.split.train, harness.settings.device)
    except TooLargeError as error:
        return f": {error}"
    return None


def _prepare(
    log: Any, models: Models, setup: Setup, default: Sequence[str] = (DEFAULT_MODEL,)
) -> tuple[Harness, dict[str, Model]]:
    given: dict[str, Any] = {key: value for key, value in setup.items() if value is not None}
    for key in sorted(setup.keys() - Setup.__annotations__):
        raise unknown_name("keyword", key, ["models", *Setup.__annotations__])
    preset = preset_named(given.pop("preset")) if "preset" in given else None
    protocol, thresholds = given.pop("protocol", None), given.pop("thresholds", {})
    options, progress = given.pop("options", {}), Progress(given.pop("progress", True))
    shelf = Shelf(given.pop("keep", None), progress, given.pop("fresh", False))
    settings = EvaluationSettings(**given)

    if models is None:
        models = [preset.model] if preset and default else default
    if isinstance(models, str) or not isinstance(models, Iterable):
        models = models.split(",") if isinstance(models, str) else [models]
    chosen = [m.strip().lower() if isinstance(m, str) and ":" not in m else m for m in models]
    implied = [name for name in MODELS if name not in chosen] * ("all" in chosen)
    chosen = [*(m for m in chosen if m != "all"), *implied]
    if preset:
        chosen = [make_models([m], preset.options)[0] if m == preset.model else m for m in chosen]
    fresh = labelled(make_models(chosen, options) if chosen or default else [])

    rules, parts = _divide(log, protocol, thresholds, setup.get("preset"))
    harness = Harness(parts, rules, settings, progress, shelf)
    if preset:
        harness.notes.append(preset.note(harness.split.log.sizes()))
    for name in implied:
        if why := cluster.from_first(partial(_why_not, fresh[name], harness)):
            harness.notes.append(f"Left out {name}{why}")
            del fresh[name]
    return harness, fresh


def evaluate(
    log: Any,
    models: Models = None,
    *,
    against: str | None = None,
    lists: Any = None,
    **setup: Unpack[Setup],
) -> Evaluation:
    """Fit models on a log's training part, check them for leaks, and score them beside `frequent`.

    Args:
        log: What `read` returns, or anything that it reads without options.
        models: Names or instances, your own included, or `all`. Instances are copied.
        against: Test every model against this one of them, and not against the best other.
        lists: Another tool's answers to the queries of `split`, as a file or a frame with the
            columns query, poi, and rank or score. Or a list of those.
        **setup: See `Setup`.
    """
    outside = [] if lists is None else lists if isinstance(lists, list | tuple) else [lists]
    harness, chosen = _prepare(log, models, setup, () if outside else (DEFAULT_MODEL,))
    for source in outside:
        name, model = ranked_lists(source, harness.split, harness.rows)
        while name in chosen or name in MODELS:
            name += " (lists)"
        chosen[name] = model
    if against not in (None, *chosen, Frequent.name):
        raise unknown_name("model for --against", str(against), chosen)
    return harness.evaluate(chosen, against)


def split(
    log: Any,
    *,
    protocol: str | None = None,
    thresholds: Mapping[str, Any] | None = None,
    preset: str | None = None,
) -> pl.DataFrame:
    """The rows that a protocol keeps, oldest first, for another tool to learn from and answer.

    `split` is each row's part, and `query` names each validation and test target.
    """
    _, parts = _divide(log, protocol, thresholds, preset)
    rows = parts.log.chronological
    is_scored = pl.Series(parts.is_scored[rows])
    queries = pl.Series("query", parts.query_ids(rows)).set(~is_scored, None)
    return log_to_frame(parts.as_log()).with_columns(queries)


def study(
    kind: str,
    log: Any,
    models: Models = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    **setup: Unpack[Setup],
) -> Study:
    """Run one of the papers' experiments.

    Args:
        kind: `ablation`, `fusion` or `sweep` of one model, or `sparsity`, `efficiency` or `leak`
            of any number. A sweep helps to choose, so by default it scores the validation part.
        log: What `read` returns, or anything that it reads without options.
        models: As for `evaluate`. The default is MRHL.
        vary: For a sweep, each option's values, such as `{"layers": [1, 2, 3]}`.
        **setup: See `Setup`.
    """
    if kind not in STUDIES:
        raise unknown_name("study", kind, STUDIES)
    if vary and kind != "sweep":
        raise OptionError(f"--vary is for a sweep, not for {kind}. Leave it out.")
    if kind == "sweep" and not setup.get("part"):
        setup["part"] = "validation"
    harness, chosen = _prepare(log, models, setup, ("mrhl",))
    if kind in _OF_SEVERAL:
        return _OF_SEVERAL[kind](harness, chosen)
    if len(chosen) > 1:
        raise OptionError(f"The {kind} study is of one model. Name just one with --model.")
    [model] = chosen.values()
    return (
        sweep(harness, model, vary) if kind == "sweep" else compare_variants(harness, kind, model)
    )


def tune(
    log: Any,
    models: Models = None,
    *,
    trials: int = 30,
    storage: StrPath | None = None,
    **setup: Unpack[Setup],
) -> Tuning:
    """Search each model's `search_space` for the best validation NDCG@10. No test row is scored.

    Args:
        log: What `read` returns, or anything that it reads without options.
        models: As for `evaluate`. Options that you give, or that differ from the defaults, stay.
        trials: For each model. The first has the options as they are.
        storage: A SQLite file or a PostgreSQL URL. Processes that make the same call with the
            same storage share the trials.
        **setup: See `Setup`, but for `part` and `seeds`.
    """
    from nextpoi.studies import search  # loads Optuna

    if not 1 <= trials <= 100_000:
        raise OptionError(f"--trials must be from 1 to 100,000, not {trials}.")
    if setup.get("part") not in (None, "validation") or setup.get("seeds") not in (None, 1):
        raise OptionError(
            "Tuning scores one seed on the validation part. Leave out part and seeds."
        )
    harness, chosen = _prepare(log, models, setup | {"part": "validation"})
    chosen = {label: model for label, model in chosen.items() if model.search_space} or chosen
    if any(label != model.name for label, model in chosen.items()):
        raise OptionError("A file of options has one table for each model. Tune each model once.")
    given = setup.get("options") or {}
    fixed = {
        label: {
            *given,
            *given.get(model.name, ()),
            *model.options.model_dump(exclude_defaults=True),
        }
        for label, model in chosen.items()
    }
    return search.tune(harness, chosen, fixed, trials, storage)
