"""Studies that train one model with different options: ablation, fusion and sweep."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from nextpoi.errors import OptionError
from nextpoi.evaluation.harness import Harness
from nextpoi.evaluation.tabulation import METRIC_COLUMNS
from nextpoi.models.contract import Between, Model
from nextpoi.models.registry import make_models
from nextpoi.studies.study import Study
from nextpoi.tables import Table


def _varied(model: Model, options: Mapping[str, Any]) -> Model:
    return make_models([model], options)[0]


def _on_top(model: Model, options: Mapping[str, Any]) -> Model:
    """A variant's list adds to the model's own."""
    own = model.options.model_dump()
    return _varied(
        model, {k: [*own[k], *v] if isinstance(v, list) else v for k, v in options.items()}
    )


def _values(space: Between | list[Any]) -> list[Any]:
    if isinstance(space, Between):
        return (np.geomspace if space.log else np.linspace)(space.low, space.high, 5).tolist()
    return space


def compare_variants(harness: Harness, kind: str, model: Model) -> Study:
    """Each of the model's variants of this kind against the model as it is."""
    if kind not in model.variants:
        known = "mrhl or mcmg" + " or ranker" * (kind == "ablation")
        raise OptionError(f"{model.name} has no {kind} study. Use --model {known}, or study sweep.")
    variants = {label: _on_top(model, own) for label, own in model.variants[kind].items()}
    same = [label for label, variant in variants.items() if variant.options == model.options]
    reference = same[0] if same else model.name
    models = {reference: model} | {label: v for label, v in variants.items() if label not in same}
    return Study(kind, model.name, harness.evaluate(models, reference), [])


def sweep(harness: Harness, model: Model, vary: Mapping[str, Sequence[Any]] | None) -> Study:
    """One option at a time, with the others as they are."""
    vary = vary or {key: _values(model.search_space[key]) for key in model.swept}
    if not vary or not all(
        isinstance(values, Sized) and len(values) and not isinstance(values, str)
        for values in vary.values()
    ):
        raise OptionError(f"Say what to sweep for {model.name}, such as --vary dim=32,64,128.")
    labels, models = {}, {model.name: model}
    for key, values in vary.items():
        for variant in (_varied(model, {key: value}) for value in values):
            value = variant.options.model_dump(mode="json")[key]
            value = ",".join(map(str, value)) if isinstance(value, list) else value
            labels[key, value] = (
                model.name if variant.options == model.options else f"{key}={value}"
            )
            models[labels[key, value]] = variant
    evaluation = harness.evaluate(models, model.name)
    done = {result.model: result for result in evaluation.results}
    tables = [
        Table(
            f"sweep-{key}",
            f"{model.name} by {key} ({evaluation.title})",
            {key: "", **METRIC_COLUMNS, "seconds": ".1f"},
            [
                [value, *done[label].headline.values(), done[label].train_seconds]
                for (own, value), label in labels.items()
                if own == key and label in done
            ],
        )
        for key in vary
    ]
    return Study("sweep", model.name, evaluation, tables)
