"""A server's live store, as a table of check-ins."""

from contextlib import closing
from itertools import islice
from typing import NamedTuple

import polars as pl

from nextpoi.files import StrPath
from nextpoi.reading.table import ROWS_PER_CHUNK

SQLITE = b"SQLite format 3\0"
_SCHEMA = pl.Schema(
    {
        "user": pl.String,
        "poi": pl.String,
        "time": pl.Int64,
        "tz_offset_min": pl.Int16,
        "zone": pl.String,
    }
    | {"lat": pl.Float64, "lon": pl.Float64, "category": pl.String, "poi_name": pl.String}
)


class Stored(NamedTuple):
    """`deletions` are the store's keys for the users whom it has deleted."""

    name: str
    frame: pl.DataFrame
    deletions: frozenset[str]


def read_store(where: StrPath) -> Stored:
    from nextpoi.store import Store  # loads SQLAlchemy

    with closing(Store(where)) as store:
        visits, frames = store.visits(0, store.position().sequence), [_SCHEMA.to_frame()]
        while rows := list(islice(visits, ROWS_PER_CHUNK)):
            frames.append(pl.DataFrame([*map(tuple, rows)], _SCHEMA, orient="row"))
        frame = pl.concat(frames).drop("zone").cast({"time": pl.Datetime("us", "UTC")})
        return Stored(store.name, frame, store.deletions())
