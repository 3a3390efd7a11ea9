"""What the three interfaces are asked to do with one log."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

PROTOCOLS = ("timeline", "per-user", "daily", "getnext")
FOR_LATER = "2030-01-01T08:10Z"


@dataclass(frozen=True)
class Job:
    folder: Path
    models: list

    @cached_property
    def history(self):
        """The latest check-ins of the busiest user, who is the one asked about."""
        with (self.folder / "history.csv").open(encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    @property
    def user(self):
        return self.history[0]["user"]

    @property
    def requests(self):
        """Single requests, as both Python and HTTP take them."""
        user, last = {"user": self.user}, self.history[-1]
        visits = [{"poi": row["poi"], "time": row["time"]} for row in self.history]
        return {
            "recommend": user | {"at": FOR_LATER},
            "recommend, near": user
            | {"at": FOR_LATER, "near": (float(last["lat"]), float(last["lon"])), "within_km": 2},
            "recommend, a history": {"history": visits},
            "recommend, a new place": user | {"history": [{"poi": "new", "time": FOR_LATER}]},
            "recommend, explain": user | {"at": FOR_LATER, "explain": True},
        }

    def varied(self, request, turn):
        """No two circles are the same, so none is answered from a cache."""
        return request | ({"within_km": 2 + turn / 100} if "near" in request else {})


def options_of(model):
    """The networks train for one epoch, and the ranker as it would by default."""
    return {} if model in ("ranker", "recent") else {"epochs": 1, "patience": 0}
