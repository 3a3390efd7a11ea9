"""The parts of a request that need reading: its history and its time."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.clock import to_iso
from nextpoi.data.log import Log
from nextpoi.errors import DataError
from nextpoi.reading.checkins import LogReader
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.table import cell_text

Moment = str | float | datetime


def read_history(history: Any, options: ReadOptions, known: Log, undated: int | None) -> Log | None:
    """Read a file, a frame, or a list of (poi, time) pairs, of dicts or of ids. None if empty.

    Bare ids are visits in the order given, all at the instant `undated`, if there is one.
    """
    if not isinstance(history, str | os.PathLike) and not hasattr(history, "columns"):
        if not isinstance(history, Iterable) or isinstance(history, Mapping):
            raise DataError("A history is a path, a data frame, or a list of (poi, time) pairs.")
        entries = list(history)
        if entries and all(isinstance(entry, str | int | float | np.number) for entry in entries):
            if undated is None:
                raise DataError("With `at`, a history needs times. Give (poi, time) pairs.")
            entries, options = [(poi, to_iso(undated)) for poi in entries], ReadOptions()
        if not entries:
            return None
        history = pl.DataFrame([_record(entry) for entry in entries], infer_schema_length=None)
    return LogReader(history, options, None, ("poi", "time"), "the history").log(known)


def _record(entry: Any) -> dict[str, str | None]:
    if isinstance(entry, tuple | list) and len(entry) == 2:
        entry = {"poi": entry[0], "time": entry[1]}
    if not isinstance(entry, Mapping):
        raise DataError(
            f"The history holds {entry!r:.60}. Give (poi, time) pairs, dicts with those keys, or "
            "ids alone, and do not mix ids with the others."
        )
    return {str(key): None if value is None else cell_text(value) for key, value in entry.items()}
