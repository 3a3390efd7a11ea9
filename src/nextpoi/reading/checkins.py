"""A table of check-ins to a log."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.arrays import starts_of
from nextpoi.data.log import Checkins, Log, Source
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels
from nextpoi.errors import DataError
from nextpoi.reading import fields
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.places import corrections, read_place_table, settle_places
from nextpoi.reading.roles import CHECKIN_NAMES, PLACE_NAMES, Roles, plain_name
from nextpoi.reading.sources import open_table
from nextpoi.reading.table import Table
from nextpoi.reading.times import read_times
from nextpoi.reading.zones import locate_in_time, place_zones

_ROWS_TO_JUDGE_NAMES = 100_000
_SAYS_UTC = re.compile(r"(?i:(^|[\W_])utc|utc($|[\W_]))|Utc|[a-z]UTC")


def read_log(source: Any, options: ReadOptions, pois: Any = None) -> Log:
    table, listed = _open(source, options, pois)
    if table.frame.is_empty():
        raise DataError(f"{table.name} is empty: it has columns but no rows. Export it again.")
    return to_log(table, options, listed)


def read_update(
    source: Any, options: ReadOptions, pois: Any, known: Log
) -> tuple[Log | None, Places | None]:
    """Check-ins for a model, of which a quiet day has none, and corrections to its places."""
    table, listed = _open(source, options, pois)
    sent = None if table.frame.is_empty() else to_log(table, options, listed, known)
    return sent, None if listed is None else corrections(listed, known.places)


def _open(source: Any, options: ReadOptions, pois: Any) -> tuple[Table, pl.DataFrame | None]:
    elsewhere = () if pois is None else tuple(PLACE_NAMES)
    roles = Roles(CHECKIN_NAMES, ("user", "poi", "time"), options.columns, elsewhere)
    table = open_table(source, roles, options.encoding)
    if "name" not in options.columns and not table.frame.is_empty():
        _drop_names_of_people(table)
    return table, None if pois is None else read_place_table(pois, options, table)


def _drop_names_of_people(table: Table) -> None:
    """A bare `name` may be the user's, which must not be shown to others as a place's."""
    if plain_name(table.columns.get("name", "")) != "name":
        return
    named = table.frame.head(_ROWS_TO_JUDGE_NAMES).select("user", "poi", "name").drop_nulls()
    with_user, with_poi = (named.n_unique([role, "name"]) for role in ("user", "poi"))
    if with_user < with_poi or 1 < with_poi == with_user == named["user"].n_unique():
        table.frame = table.frame.drop("name")
        table.notes.append(
            f"Column {table.columns.pop('name')!r} goes with users more than with places, so it "
            "is left out. If it does name places, choose it with --column name=NAME."
        )


def to_log(
    table: Table, options: ReadOptions, listed: pl.DataFrame | None = None, known: Log | None = None
) -> Log:
    """`listed` is a table of places; `known` is a model's log, if this is a request to it."""
    rows, about_places = _usable_rows(table, options)
    user, poi = fields.to_labels(rows["user"]), fields.to_labels(about_places["poi"])
    places = settle_places(about_places, poi, rows["clock"].to_numpy(), listed, table.notes)
    zones, origin = place_zones(places, options.timezone, known)
    table.notes += _time_notes(rows, origin)
    row_zones = Labels(zones.codes[poi.codes], zones.vocabulary)
    time, offset_min, zone = locate_in_time(rows, row_zones, user.codes)

    oldest_first = np.argsort(time, kind="stable")
    sequence = np.argsort(user.codes[oldest_first], kind="stable")
    order = oldest_first[sequence]
    log = Log(
        users=user.vocabulary,
        places=places,
        zones=zone.vocabulary,
        starts=starts_of(np.bincount(user.codes)),
        checkins=Checkins(poi.codes, time, offset_min, zone.codes)[order],
        sequence=sequence,
        trajectory=fields.to_labels(rows["trajectory"][order]) if "trajectory" in rows else None,
        part=rows["split"].to_numpy()[order] if "split" in rows else None,
    )
    if options.drop_duplicates:
        log = _without_duplicates(log, table)
    source = Source(table.name, table.columns, (*table.notes,), table.set_aside, table.zoneless_as)
    return replace(log, source=source)


def _usable_rows(table: Table, options: ReadOptions) -> tuple[pl.DataFrame, pl.DataFrame]:
    user = fields.ids(table, "user") if "user" in table.columns else pl.lit("")
    about_places = fields.place_columns(table)
    rows = read_times(table, options.time_format)
    says_utc = bool(_SAYS_UTC.search(table.columns["time"]))
    in_utc = options.utc or says_utc
    if not says_utc and not rows["absolute"].all():
        table.zoneless_as = "UTC" if options.utc else "local"
    if in_utc and not rows["absolute"].all():
        table.notes.append("Times without a zone were read as UTC.")
    rows = rows.with_columns(
        user=user,
        absolute=pl.col("absolute") | in_utc,
        offset=pl.lit(fields.offsets(table)).fill_null(pl.col("offset")),
    )
    if "trajectory" in table.columns:
        rows = rows.with_columns(trajectory=fields.ids(table, "trajectory"))
    if "split" in table.columns:
        rows = rows.with_columns(split=fields.parts(table))
    usable = table.usable_rows(options.skip_bad_rows)
    return rows.filter(usable), about_places.filter(usable)


def _time_notes(rows: pl.DataFrame, origin: str) -> list[str]:
    notes = []
    if not rows["absolute"].all():
        notes.append("Times without a zone were read as local; pass --utc if they are UTC.")
    if not rows["offset"].has_nulls():
        return [*notes, "Local time comes from the offsets in the data."]
    rest = "" if rows["offset"].is_null().all() else ", where the data gives no offset,"
    return [*notes, f"Local time{rest} is that of {origin}."]


def _without_duplicates(log: Log, table: Table) -> Log:
    firsts = log.distinct_rows()
    if dropped := len(log) - len(firsts):
        table.set_aside["duplicate"] = dropped
        table.notes.append(f"Set aside {dropped:,} rows that repeat a user, place and instant.")
    return log.take(firsts)
