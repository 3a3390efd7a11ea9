"""The check-ins that come with a request."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.clock import fixed_zone, from_datetime, offset_min_at, to_iso
from nextpoi.data.log import Checkins, Log, Source, sorted_rows
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels
from nextpoi.errors import DataError
from nextpoi.reading.checkins import LogReader, time_note
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.table import text_cells
from nextpoi.reading.times import read_usual
from nextpoi.reading.zones import place_zones

Moment = str | float | datetime
Record = dict[str, str | None]

_NAME = "the history"
_PLAIN_KEYS = {"user", "poi", "time", "trajectory"}


def read_history(history: Any, options: ReadOptions, known: Log, undated: int | None) -> Log | None:
    """Read a file, a frame, or a list of (poi, time) pairs, of dicts or of ids. None if empty.

    Bare ids are visits in the order given, all at the instant `undated`, if there is one.
    """
    if isinstance(history, str | os.PathLike) or hasattr(history, "columns"):
        return LogReader(history, options, None, ("poi", "time"), _NAME).log(known)
    if not isinstance(history, Iterable) or isinstance(history, Mapping):
        raise DataError("A history is a path, a data frame, or a list of (poi, time) pairs.")
    entries = list(history)
    if entries and all(isinstance(entry, str | int | float | np.number) for entry in entries):
        if undated is None:
            raise DataError("With `at`, a history needs times. Give (poi, time) pairs.")
        entries, options = [(poi, to_iso(undated)) for poi in entries], ReadOptions()
    return read_records([*map(_record, entries)], options, known, _NAME)


def read_records(records: list[Record], options: ReadOptions, known: Log, name: str) -> Log | None:
    if not records:
        return None
    if plain := _plain_log(records, options, known, name):
        return plain
    frame = pl.DataFrame(records, infer_schema_length=None)
    return LogReader(frame, options, None, ("poi", "time"), name).log(known)


def _record(entry: Any) -> Record:
    if isinstance(entry, tuple | list) and len(entry) == 2:
        entry = {"poi": entry[0], "time": entry[1]}
    if not isinstance(entry, Mapping):
        raise DataError(
            f"The history holds {entry!r:.60}. Give (poi, time) pairs, dicts with those keys, or "
            "ids alone, and do not mix ids with the others."
        )
    return text_cells(entry)


def _plain_log(records: list[Record], options: ReadOptions, known: Log, name: str) -> Log | None:
    """Ids and exact instants alone need no table, whose fixed cost is that of ten answers."""
    keys = records[0].keys()
    if not {"poi", "time"} <= keys <= _PLAIN_KEYS or options != ReadOptions():
        return None
    if not all(record.keys() == keys and all(record.values()) for record in records):
        return None
    columns = {key: [str(record[key]) for record in records] for key in keys}
    moments = [m for m in map(read_usual, columns["time"]) if m and m.tzinfo and m.year < 2099]
    if len(moments) < len(records) or "E+" in "".join(columns["poi"] + columns.get("user", [])):
        return None
    user, poi = (Labels.of(columns.get(role, [""] * len(records))) for role in ("user", "poi"))
    places = Places.bare(poi.vocabulary)
    of_places, origin = place_zones(places, None, known)
    time, zones = (
        [*map(from_datetime, moments)],
        [of_places.vocabulary[z] for z in of_places.codes[poi.codes]],
    )
    offsets = [*map(offset_min_at, time, zones)]
    own = [(moment.utcoffset() or timedelta()) // timedelta(minutes=1) for moment in moments]
    if any(own):
        if not all(own) or any(a == -b for a, b in zip(own, offsets, strict=True)):
            return None
        zones = [
            zone if a == b else fixed_zone(a)
            for zone, a, b in zip(zones, own, offsets, strict=True)
        ]
    zone = Labels.of(zones)
    rows = Checkins(
        poi.codes,
        np.array(time),
        np.array(own if any(own) else offsets, np.int16),
        zone.codes.astype(np.int16),
    )
    order, sequence, starts = sorted_rows(user.codes, rows.time, len(user.vocabulary))
    trajectory = Labels.of(columns["trajectory"]).take(order) if "trajectory" in keys else None
    source = Source(
        name, {key: key for key in keys}, (time_note(origin, np.full(1, not any(own))),)
    )
    return Log(
        user.vocabulary,
        places,
        zone.vocabulary,
        starts,
        rows[order],
        sequence,
        trajectory,
        source=source,
    )
