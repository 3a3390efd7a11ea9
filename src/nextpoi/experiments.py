"""The Python calls that compare, tune and study models."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl

from nextpoi.api import read
from nextpoi.data.log import Log, Part
from nextpoi.errors import AmbiguousColumnError, DataError, OptionError, unknown_name
from nextpoi.evaluation.harness import EvaluationSettings, Harness, labelled
from nextpoi.evaluation.outside import RankedLists
from nextpoi.evaluation.presets import preset_named
from nextpoi.evaluation.protocols import make_protocol
from nextpoi.evaluation.results import Evaluation
from nextpoi.files import StrPath
from nextpoi.models.contract import Model
from nextpoi.models.registry import DEFAULT_MODEL, MODELS, make_models
from nextpoi.progress import Progress
from nextpoi.reading.ranked_lists import read_ranked_lists
from nextpoi.reading.writing import log_to_frame
from nextpoi.shelf import Shelf
from nextpoi.studies import tuning
from nextpoi.studies.efficiency import efficiency
from nextpoi.studies.leak import leak
from nextpoi.studies.sparsity import sparsity
from nextpoi.studies.study import Study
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
    listed = (
        models.split(",")
        if isinstance(models, str)
        else models
        if isinstance(models, Iterable)
        else [models]
    )
    chosen = [m.strip().lower() if isinstance(m, str) else m for m in listed]
    implied = [name for name in MODELS if name not in chosen] * ("all" in chosen)
    chosen = [*(m for m in chosen if m != "all"), *implied]
    if preset:
        protocol, thresholds = protocol or preset.protocol, preset.thresholds | dict(thresholds)
        chosen = [make_models([m], preset.options)[0] if m == preset.model else m for m in chosen]
    fresh = labelled(make_models(chosen, options) if chosen or default else [])

    log = log if isinstance(log, Log) else read_for_preset(setup.get("preset"), log)
    rules = make_protocol(protocol, thresholds, log)
    harness = Harness(rules.split(log), rules, settings, progress, shelf)
    if preset:
        harness.notes.append(preset.note(harness.split.log.sizes()))
    for name in implied:
        if lacking := fresh[name].lacks(harness.split.train):
            harness.notes.append(f"Left out {name}, which needs {' and '.join(lacking)}.")
            del fresh[name]
    return harness, fresh


def evaluate(
    log: Any, models: Models = None, *, lists: Any = None, **setup: Unpack[Setup]
) -> Evaluation:
    """Fit models on a log's training part, check them for leaks, and score them beside `frequent`.

    Args:
        log: What `read` returns, or anything that it reads without options.
        models: Names or instances, your own included, or `all`. Instances are copied.
        lists: Another tool's answers to the queries of `split`, as a file or a frame with the
            columns query, poi, and rank or score. Or a list of those.
        **setup: See `Setup`.
    """
    outside = [] if lists is None else lists if isinstance(lists, list | tuple) else [lists]
    harness, chosen = _prepare(log, models, setup, () if outside else (DEFAULT_MODEL,))
    for source in outside:
        name, model = _ranked_lists(harness, source)
        while name in chosen or name in MODELS:
            name += " (lists)"
        chosen[name] = model
    return harness.evaluate(chosen)


def _ranked_lists(harness: Harness, source: Any) -> tuple[str, Model]:
    name, entries = read_ranked_lists(source)
    split = harness.split
    scored = np.flatnonzero(split.is_target & (split.part != Part.TRAIN))
    row = entries["query"].replace_strict(split.query_ids(scored), scored, default=None)
    if row.has_nulls():
        raise DataError(
            f"{name} answers {entries['query'].filter(row.is_null())[0]!r}, which is no query of "
            f"split {split.fingerprint}. Give the log and the protocol that nextpoi split had."
        )
    poi = split.log.places.ids.numbers(entries["poi"])
    # As `split` writes an id to CSV, if a spreadsheet would run it.
    poi[poi < 0] = split.log.places.ids.numbers(
        entries["poi"].filter(poi < 0).str.strip_prefix("'")
    )
    if (poi < 0).all():
        raise DataError(f"{name} names no place of the log. Keep the ids as text, just as written.")
    unanswered = len(np.setdiff1d(harness.rows, row.to_numpy()))
    notes = [
        f"{name} was made elsewhere, so it could not be checked for leaks.",
        *[f"{name} has no list for {unanswered:,} targets, which are misses."] * bool(unanswered),
        *[f"{name} has {(poi < 0).sum():,} entries for unknown places, which are passed over."]
        * bool((poi < 0).any()),
    ]
    return PurePath(name).stem, RankedLists(
        split, row.to_numpy(), poi, entries["score"].to_numpy(), notes
    )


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
    setup = Setup(protocol=protocol, thresholds=thresholds, preset=preset, progress=False)
    parts = _prepare(log, [], setup, ())[0].split
    rows = parts.log.chronological
    is_scored = pl.Series((parts.is_target & (parts.part != Part.TRAIN))[rows])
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
    log: Any, models: Models = None, *, trials: int = 30, **setup: Unpack[Setup]
) -> tuning.Tuning:
    """Search each model's `search_space` for the best validation NDCG@10. No test row is scored.

    Args:
        log: What `read` returns, or anything that it reads without options.
        models: As for `evaluate`. Options that you give, or that differ from the defaults, stay.
        trials: For each model. The first has the options as they are.
        **setup: See `Setup`, but for `part` and `seeds`.
    """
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
    return tuning.tune(harness, chosen, fixed, trials)
