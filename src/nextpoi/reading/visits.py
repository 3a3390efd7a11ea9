"""Posted check-ins, under the rules of a file, as rows for the live store."""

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
    numbered = [record | {"trajectory": str(number)} for number, record in enumerate(records)]
    log = read_records(numbered, options, known, _NAME)
    if log is None or log.trajectory is None:
        return [], []
    order = np.argsort([int(log.trajectory[row] or 0) for row in range(len(log))])
    columns = (column.tolist() for column in (log.user[order], *vars(log.checkins[order]).values()))
    visits = [
        Visit(log.users[user], log.places.ids[poi], time, offset, log.zones[zone], *about)
        for user, poi, time, offset, zone, about in zip(
            *columns, _about_places(records), strict=True
        )
    ]
    return visits, list(log.source.notes)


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
