"""Posted check-ins, under the rules of a file, as rows for the live store."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.log import Log
from nextpoi.reading.fields import place_columns
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.requests import Record, read_records
from nextpoi.reading.table import Table
from nextpoi.store import Visit

_NAME = "the check-ins"
_ABOUT = {"lat": "lat", "lon": "lon", "category": "category", "name": "poi_name"}


def read_visits(
    records: Sequence[Record], options: ReadOptions, known: Log
) -> tuple[list[Visit], list[str]]:
    """In the order given. Also gives notes on what was assumed."""
    # A log is sorted, so each row takes its number along.
    numbered = [
        record | {"trajectory": str(number)} for number, record in enumerate(_apart(records, known))
    ]
    log = read_records(numbered, options, known, _NAME)
    if log is None or log.trajectory is None:
        return [], []
    order = np.argsort([int(log.trajectory[row] or 0) for row in range(len(log))])
    columns = (column.tolist() for column in (log.user[order], *vars(log.checkins[order]).values()))
    visits = [
        Visit(log.users[user], str(record["poi"]), time, offset, log.zones[zone], *about)
        for record, user, _, time, offset, zone, about in zip(
            records, *columns, _about_places(records), strict=True
        )
    ]
    return visits, list(log.source.notes)


def _apart(records: Sequence[Record], known: Log) -> list[Record]:
    """Two users may mean different places, in different zones, by an id that the model lacks."""
    users = Counter(poi for poi, _ in {(record["poi"], record["user"]) for record in records})
    located = {record["poi"] for record in records if "lat" in record}
    shared = {poi for poi in located if poi and users[poi] > 1 and poi not in known.places.ids}
    return [r | {"poi": f"{r['poi']} of {r['user']}"} if r["poi"] in shared else r for r in records]


def _about_places(records: Sequence[Record]) -> list[tuple[Any, ...]]:
    """What each row itself says. A log pools that over its users."""
    if not any(record.keys() & _ABOUT.values() for record in records):
        return [()] * len(records)
    names = {"poi": "poi"} | _ABOUT
    cells = {
        role: pl.Series([r.get(key) for r in records], dtype=pl.String)
        for role, key in names.items()
    }
    about = pl.DataFrame(
        place_columns(Table(_NAME, pl.DataFrame(cells), names, np.arange(len(records))))
    )
    return about.select(*_ABOUT).with_columns(pl.col(pl.String).str.normalize("NFC")).rows()
