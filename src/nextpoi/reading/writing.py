"""Tables out: a log in the plain columns, and any frame as Parquet or CSV."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from nextpoi.data.arrays import UNKNOWN, Ints
from nextpoi.data.log import Log, Part
from nextpoi.data.places import LABELS, Places
from nextpoi.errors import FileError
from nextpoi.files import StrPath, check_table_path, replacing
from nextpoi.tables import FORMULA

# Numbers, and ids such as `-Nx1` or `@ann`, can run nothing and must still join to other tables.
_HARMLESS = r"^[+\-@][\w.\-]*$"


def texts(vocabulary: Iterable[str], codes: Ints) -> pl.Series:
    return pl.Series(list(vocabulary), dtype=pl.String).gather(
        pl.Series(codes).replace(UNKNOWN, None)
    )


def describe_places(places: Places, pois: Ints) -> dict[str, pl.Series]:
    """Columns for whatever the places have, a row for each of `pois`."""
    columns = {}
    if places.has_coordinates:
        columns["lat"] = pl.Series(places.lat[pois], nan_to_null=True)
        columns["lon"] = pl.Series(places.lon[pois], nan_to_null=True)
    for name in LABELS:
        if (labels := getattr(places, name)).vocabulary:
            columns[name] = texts(labels.vocabulary, labels.codes[pois])
    return columns


def log_to_frame(log: Log) -> pl.DataFrame:
    """The log's rows, oldest first."""
    rows = log.chronological
    checkins = log.checkins[rows]
    columns = {
        "user": texts(log.users, log.user[rows]),
        "poi": texts(log.places.ids, checkins.poi),
        "time": pl.Series(checkins.time).cast(pl.Datetime("us", "UTC")),
        "tz_offset_min": pl.Series(checkins.offset_min),
        **describe_places(log.places, checkins.poi),
    }
    if np.any(log.places.marked_public):
        columns["poi_public"] = pl.Series(log.places.marked_public[checkins.poi])
    if log.trajectory is not None:
        columns["trajectory"] = texts(log.trajectory.vocabulary, log.trajectory.codes[rows])
    if log.part is not None:
        columns["split"] = texts((part.name.lower() for part in Part), log.part[rows])
    return pl.DataFrame(columns)


def write_table(frame: pl.DataFrame, path: StrPath) -> list[str]:
    """Write atomically, and return notes on anything that had to change."""
    check_table_path(path)
    notes: list[str] = []
    with replacing(path) as draft:
        try:
            if Path(path).suffix.lower() == ".parquet":
                frame.write_parquet(draft)
            else:
                _defused(frame, notes).write_csv(draft, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
        except pl.exceptions.PolarsError as error:
            raise FileError(f"Cannot write {path}: {error}. Nothing was replaced.") from error
    return notes


def _defused(frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = pl.col(pl.String)
    risky = text.str.contains(FORMULA) & ~text.str.contains(_HARMLESS)
    if cells := frame.select(pl.sum_horizontal(risky.sum())).item():
        notes.append(
            f"{cells:,} cells that a spreadsheet would run as formulas now start with an "
            "apostrophe. Write .parquet to keep them exact."
        )
    return frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
