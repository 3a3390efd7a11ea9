"""The built-in models by name, and the options that a user gives them."""

import sys
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from nextpoi.errors import OptionError, unknown_name
from nextpoi.models.contract import Model

# Named rather than imported, so that only a model that needs PyTorch pays for loading it.
MODELS = {
    "ranker": "nextpoi.models.ranker.model:Ranker",
    "mrhl": "nextpoi.models.mrhl.model:MRHL",
    "mcmg": "nextpoi.models.mcmg.model:MCMG",
    "popular": "nextpoi.models.yardsticks:Popular",
    "frequent": "nextpoi.models.yardsticks:Frequent",
    "recent": "nextpoi.models.yardsticks:Recent",
    "nearby": "nextpoi.models.yardsticks:Nearby",
    "bpr-mf": "nextpoi.models.baselines.bpr_mf:BPRMF",
    "fpmc": "nextpoi.models.baselines.fpmc:FPMC",
    "lightgcn": "nextpoi.models.baselines.lightgcn:LightGCN",
    "stgcn": "nextpoi.models.baselines.stgcn:STGCN",
    "sae-nad": "nextpoi.models.baselines.sae_nad:SAENAD",
    "temn": "nextpoi.models.baselines.temn:TEMN",
    "gru": "nextpoi.models.baselines.gru:GRU",
    "flashback": "nextpoi.models.baselines.flashback:Flashback",
    "st-rnn": "nextpoi.models.baselines.st_rnn:STRNN",
    "atst-lstm": "nextpoi.models.baselines.atst_lstm:ATSTLSTM",
    "mcarnn": "nextpoi.models.baselines.mcarnn:MCARNN",
    "imtl": "nextpoi.models.baselines.imtl:IMTL",
    "plspl": "nextpoi.models.baselines.plspl:PLSPL",
    "lstpm": "nextpoi.models.baselines.lstpm:LSTPM",
    "pg2net": "nextpoi.models.baselines.pg2net:PG2Net",
    "sasrec": "nextpoi.models.baselines.sasrec:SASRec",
    "sgrec": "nextpoi.models.baselines.sgrec:SGRec",
    "diff-poi": "nextpoi.models.baselines.diff_poi:DiffPOI",
}
DEFAULT_MODEL = "ranker"


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown_name("model", name, MODELS)
    return resolve_name(MODELS[name])


def is_built_in(model: Model) -> bool:
    return MODELS.get(model.name) == f"{type(model).__module__}:{type(model).__name__}"


def can_be_kept(model: Model) -> bool:
    """Nothing tells when a user's own model has changed, and counting is quicker than keeping."""
    return is_built_in(model) and model.learned is not None


def make_models(
    choices: Iterable[str | Model], options: Mapping[str, Any] | None = None
) -> list[Model]:
    """Fresh models from names or instances, which are left untouched.

    A plain option goes to every model that has it. A table of options under a model's name goes
    to that model alone, and wins.
    """
    models = [_fresh(choice) for choice in choices]
    if not models:
        raise OptionError(f"No model was chosen. Choose from: {', '.join(MODELS)}.")
    options = options or {}
    tables = {key: value for key, value in options.items() if isinstance(value, Mapping)}
    shared = {key: value for key, value in options.items() if key not in tables}
    for name in tables.keys() - {model.name for model in models}:
        model_class(name)(**tables[name])  # unused in this run, but a slip is still an error
    offered = dict.fromkeys(key for model in models for key in model.options_type.model_fields)
    for key in sorted(shared.keys() - offered):
        raise unknown_name("option", key, offered)
    for model in models:
        own = {key: shared[key] for key in shared.keys() & model.options_type.model_fields}
        chosen = {**model.options.model_dump(), **own, **tables.get(model.name, {})}
        model.options = model.options_type(**chosen)
    return models


def _imported(name: str) -> type[Model]:
    """A class of the user's own, as MODULE:CLASS."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that nothing there hides a library
    try:
        found = resolve_name(name)
    except (ImportError, SyntaxError, AttributeError, ValueError) as error:
        form = f"Write MODULE:CLASS, as in mine:Habit for a class in {Path(folder, 'mine.py')}."
        is_absent = isinstance(error, ImportError) and name.startswith(error.name or ":")
        raise OptionError(
            f"Cannot load the model {name}: {error}. {form * is_absent}".strip()
        ) from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise OptionError(f"{name} is not a model. It must be a subclass of nextpoi.Model.")
    return found


def _fresh(choice: str | Model) -> Model:
    if isinstance(choice, str) and ":" not in choice:
        return model_class(choice.strip().lower())()
    if isinstance(choice, str):
        choice = _imported(choice.strip())()
    if not isinstance(choice, Model):
        raise OptionError(
            f"{choice!r} is not a model. Pass a name, or an instance of a nextpoi.Model subclass."
        )
    model = deepcopy(choice)
    if not hasattr(model, "options"):  # a subclass's own __init__ need not call ours
        model.options = model.options_type()
    return model


def describe_models() -> list[dict[str, Any]]:
    """What `nextpoi models` shows."""
    return [
        {
            "name": model.name,
            "default": model.name == DEFAULT_MODEL,
            "summary": (model.__doc__ or "").partition("\n")[0],
            "needs": list(model.needs),
            "uses_request_time": model.uses_request_time,
            "options": {
                key: {"default": field.default, "description": field.description}
                for key, field in model.options_type.model_fields.items()
            },
        }
        for model in map(model_class, MODELS)
    ]
