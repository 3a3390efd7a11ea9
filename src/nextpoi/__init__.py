"""Predict where someone will go next from a log of check-ins.

Names are imported on first use, so that the command line starts quickly and the core works without
the libraries that read files.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nextpoi import cluster

if TYPE_CHECKING:
    from nextpoi.api import inspect, load, read, regions, report, train, write
    from nextpoi.data.log import Log
    from nextpoi.data.queries import Queries
    from nextpoi.data.simulator import simulate
    from nextpoi.errors import NextPoiError
    from nextpoi.experiments import evaluate, split, study, tune
    from nextpoi.models.contract import Between, Epoch, Fit, Model, Run, Shortlist
    from nextpoi.models.mcmg.model import MCMG
    from nextpoi.models.mrhl.model import MRHL
    from nextpoi.models.ranker.model import Ranker
    from nextpoi.options import Options
    from nextpoi.recommender.recommender import Recommender

__all__ = [
    "MCMG",
    "MRHL",
    "Between",
    "Epoch",
    "Fit",
    "Log",
    "Model",
    "NextPoiError",
    "Options",
    "Queries",
    "Ranker",
    "Recommender",
    "Run",
    "Shortlist",
    "cluster",
    "evaluate",
    "inspect",
    "load",
    "read",
    "regions",
    "report",
    "simulate",
    "split",
    "study",
    "train",
    "tune",
    "write",
]

_HOMES = {
    **dict.fromkeys(("inspect", "load", "read", "regions", "report", "train", "write"), "api"),
    **dict.fromkeys(("evaluate", "split", "study", "tune"), "experiments"),
    **dict.fromkeys(("Between", "Epoch", "Fit", "Model", "Run", "Shortlist"), "models.contract"),
    "Log": "data.log",
    "MCMG": "models.mcmg.model",
    "MRHL": "models.mrhl.model",
    "NextPoiError": "errors",
    "Options": "options",
    "Queries": "data.queries",
    "Ranker": "models.ranker.model",
    "Recommender": "recommender.recommender",
    "simulate": "data.simulator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextpoi' has no attribute {name!r}")
    return getattr(import_module(f"nextpoi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
