"""Small logs and a model of a user's own, for many tests."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import nextpoi
from nextpoi.models.registry import model_class
from nextpoi.reading.writing import log_to_frame

START = datetime(2024, 1, 1, tzinfo=UTC)


def make_log(rows, places=None, extra=(), **options):
    """Rows are (user, poi, hours after START, *extra); `places` maps a POI to its columns."""
    records = [
        {"user": user, "poi": poi, "time": START + timedelta(hours=float(hours))}
        | dict(zip(extra, more, strict=True))
        | (places or {}).get(poi, {})
        for user, poi, hours, *more in rows
    ]
    return nextpoi.read(pl.DataFrame(records, infer_schema_length=None), **options)


def walks(visits, places=None):
    """Each user's visits, as a sequence of POIs an hour apart."""
    rows = [(user, poi, hour) for user, pois in visits.items() for hour, poi in enumerate(pois)]
    return make_log(rows, places)


def read_text(tmp_path, text, **options):
    path = tmp_path / "visits.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return nextpoi.read(path, **options)


def rows_of(log, *columns):
    frame = log_to_frame(log)
    return (frame.select(columns) if columns else frame).rows()


def pois_of(answer):
    return [place.poi for place in answer]


def evaluate(log, models, **options):
    return nextpoi.evaluate(log, models, progress=False, **options)


def train(log, model, **options):
    return nextpoi.train(log, model, progress=False, **options)


def quick(name, **changes):
    """A built-in model that trains in a moment."""
    kind, small = model_class(name), {"epochs": 2, "patience": 1, "pretraining_steps": 5} | changes
    if name not in ("ranker", "mrhl", "mcmg"):
        small |= {"dim": 32, "hidden": 32, "window": 8, "history": 8, "pairs_per_node": 200}
    return kind(**{key: small[key] for key in small.keys() & kind.options_type.model_fields})


class Backtrack(nextpoi.Model):
    """A user's own model that gives shortlists: the latest few places, the oldest first."""

    class Options(nextpoi.Options):
        reach: int = 3

    def fit(self, log, run):
        self.steps = np.arange(self.options.reach, 0, -1.0)

    def score(self, queries):
        pois = np.full((len(queries), self.options.reach), -1)
        for query, row in enumerate(pois):
            latest = list(dict.fromkeys(queries.history(query).poi[-self.options.reach :]))
            row[: len(latest)] = latest
        return nextpoi.Shortlist(pois, np.tile(self.steps, (len(queries), 1)))

    def state(self):
        return {"steps": self.steps}

    def restore(self, state, device):
        self.steps = state["steps"]
