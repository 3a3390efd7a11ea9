"""Tables of check-ins to a log."""

import re
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from nextpoi.data.arrays import Bools
from nextpoi.data.clock import DAY, LARGEST_OFFSET_MIN, MINUTE
from nextpoi.data.deletions import key_of
from nextpoi.data.log import Checkins, Log, sorted_rows
from nextpoi.data.places import Places
from nextpoi.errors import DataError, some_of
from nextpoi.reading import fields
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.places import check_not_swapped, corrections, read_place_table, settle_places
from nextpoi.reading.roles import CHECKIN_NAMES, PLACE_NAMES, Roles, misleading_layout, plain_name
from nextpoi.reading.rows import Account
from nextpoi.reading.sources import find_sources, open_table
from nextpoi.reading.stores import Stored
from nextpoi.reading.table import ROWS_PER_CHUNK, Opened, Table
from nextpoi.reading.times import TimeReader
from nextpoi.reading.zones import locate_in_time, place_zones
from nextpoi.threads import in_threads

_ROWS_TO_JUDGE_NAMES = 100_000
_SAYS_UTC = re.compile(r"(?!.*[+-]\d).*((?i:(^|[\W_])(utc|gmt)|(utc|gmt)($|[\W_]))|Utc|[a-z]UTC)")


def read_log(source: Any, options: ReadOptions, pois: Any = None) -> Log:
    reader = LogReader(source, options, pois)
    if (log := reader.log()) is None:
        raise DataError(f"{reader.name} is empty: it has no rows. Export it again.")
    return log


def read_update(
    source: Any, options: ReadOptions, pois: Any, known: Log
) -> tuple[Log | None, Places | None, frozenset[str]]:
    """Check-ins, of which a quiet day has none; corrections to places; a store's deletions."""
    reader = LogReader(source, options, pois)
    listed = None if reader.listed is None else corrections(reader.listed, known.places)
    return reader.log(known), listed, reader.deletions


class LogReader:
    """Reads on construction. `listed` is the table of places, if there is one."""

    def __init__(
        self,
        source: Any,
        options: ReadOptions,
        pois: Any = None,
        required: tuple[str, ...] = ("user", "poi", "time"),
        frame_name: str = "the data frame",
    ) -> None:
        self.options, self.account = options, Account(options.skip_bad_rows)
        with ExitStack() as scratch:
            tables, self.parts, beside = find_sources(source, scratch)
            of_places = [beside] if beside else []
            if pois is not None:
                of_places = find_sources(pois, scratch).tables
            roles = Roles(
                CHECKIN_NAMES, required, options.columns, tuple(PLACE_NAMES) * bool(of_places)
            )
            names, frames = [], []
            stores = [table for table in tables if isinstance(table, Stored)]
            self._has_store = bool(stores)
            self.deletions = frozenset(key for store in stores for key in store.deletions)
            for index, table in enumerate(tables):
                opened = open_table(table, roles, options, frame_name)
                names.append(opened.name)
                frame = self._read(opened)
                if not isinstance(table, Stored):
                    frame = self._without_deleted(frame)
                if len(frame):
                    part = {"split": pl.lit(self.parts[index].value, pl.Int8)} if self.parts else {}
                    frames.append(frame.with_columns(**part))
            self.listed = read_place_table(of_places, options, self.account) if of_places else None
        self.name = names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)
        self.rows = pl.concat(frames, how="diagonal") if frames else pl.DataFrame()
        for role in {"split", "trajectory"} & {*self.rows.columns}:
            if self.rows[role].has_nulls():
                raise DataError(f"Only some of {self.name} have a {role}. Pass --column {role}=")
        if self.parts:
            listing = ", ".join(
                f"{n} ({p.name.lower()})" for n, p in zip(names, self.parts, strict=True)
            )
            self.account.notes.append(f"Read as ready-made parts: {listing}.")

    def _read(self, opened: Opened) -> pl.DataFrame:
        times = TimeReader(self.options.time_format, lambda: (chunk() for chunk in opened.chunks()))

        names: dict[str, str] = {}

        def values(table: Table) -> dict[str, pl.Series]:
            names.update(table.columns)
            layout = misleading_layout(table.header)
            if layout and not (names["time"] == layout.utc_column and self.options.utc):
                table.notes.append(layout.advice())
            found: dict[str, pl.Series] = {
                role: fields.ids(table, role)
                for role in ("user", "trajectory")
                if role in table.columns
            }
            found |= fields.place_columns(table) | times.read(table).to_dict() | fields.zones(table)
            if "local_time" in table.columns:
                found |= _from_local_times(table, found, times)
            return found | ({"split": fields.parts(table)} if "split" in table.columns else {})

        account = self.account
        rows = account.gather(opened, values)
        account.record(**opened.details, time_format=times.describe())
        if rows.is_empty():
            return rows
        self._check_times_of_day(opened.name, rows, names["time"])
        if "zone" in rows and rows["zone"].is_in(["UTC", "Etc/UTC"]).all(ignore_nulls=False):
            rows = rows.drop("zone").with_columns(absolute=True)  # as with a column of Z
        if not rows["absolute"].all():
            says_utc = any(_SAYS_UTC.match(names[role]) for role in names.keys() & {"time", "date"})
            if not says_utc:
                account.zoneless_as = "UTC" if self.options.utc else "local"
            if says_utc or self.options.utc:
                account.notes.append("Times without a zone were read as UTC.")
                rows = rows.with_columns(absolute=True)
        # A column that is all +00:00 is in UTC, and says nothing about local time.
        offset = pl.col("offset") if rows["offset"].ne(0).any() else pl.lit(None, pl.Int16)
        if "own_offset" in rows:
            offset = pl.col("own_offset").fill_null(offset)
        return rows.with_columns(offset=offset).drop("own_offset", strict=False)

    def _without_deleted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """An export may still hold users whom the store has since deleted."""
        if not (self.deletions and "user" in rows):
            return rows
        deleted = [user for user in rows["user"].unique() if key_of(user) in self.deletions]
        kept = rows.filter(~pl.col("user").is_in(deleted))
        if gone := len(rows) - len(kept):
            self.account.set_aside["deleted user"] = (
                self.account.set_aside.get("deleted user", 0) + gone
            )
            self.account.notes.append(
                f"Set aside {gone:,} rows of users whom the store has deleted."
            )
        return kept

    def _check_times_of_day(self, source: str, rows: pl.DataFrame, column: str) -> None:
        if (rows["clock"].head(1000) % DAY).ne(0).any() or (rows["clock"] % DAY).ne(0).any():
            return
        unused = [n for n in self.account.unused if re.search("(?i)time|hour|check.?in$", n)]
        if unused and "date" in plain_name(column) and "time" not in self.options.columns:
            raise DataError(
                f"{source}: {column!r} holds dates alone. If the times are in {some_of(unused)}, "
                f"pass --column time=NAME. If there are none, pass --column time={column}."
            )
        self.account.notes.append(f"The times in {source} are dates alone, and count as midnight.")

    def log(self, known: Log | None = None) -> Log | None:
        """`known` is a model's log, if this is a request to it. None if there are no rows."""
        rows, self.rows, account = self.rows, pl.DataFrame(), self.account
        if rows.is_empty():
            return None
        if "user" not in rows:
            rows = rows.with_columns(user=pl.lit(""))
        if "name" not in self.options.columns:
            rows = self._without_names_of_people(rows)
        threads = pl.thread_pool_size() if len(rows) > ROWS_PER_CHUNK else 1
        user, poi = in_threads(fields.to_labels, (rows["user"], rows["poi"]), threads)
        if marks := {*fields.NO_VALUE}.intersection(chain(user.vocabulary, poi.vocabulary)):
            account.notes.append(f"Ids are text, so {some_of(sorted(marks))} counts as one too.")
        clock = rows["clock"].to_numpy(writable=True)
        places = settle_places(rows, poi, clock, self.listed, account.notes)
        if "lat" not in self.options.columns and not self._has_store:  # which cannot be corrected
            check_not_swapped(self.name, places)
        rows = rows.drop("user", "clock", *PLACE_NAMES, strict=False)
        zones, origin = place_zones(places, self.options.timezone, known)
        account.notes += _time_notes(rows, origin)
        time, offset_min, zone = locate_in_time(
            self.name, clock, rows, zones, poi.codes, user.codes
        )

        order, sequence, starts = sorted_rows(user.codes, time, len(user.vocabulary))
        columns = poi.codes, time, offset_min, zone.codes
        log = Log(
            users=user.vocabulary,
            places=places,
            zones=zone.vocabulary,
            starts=starts,
            checkins=Checkins(*in_threads(lambda column: column.take(order), columns, threads)),
            sequence=sequence,
            trajectory=fields.to_labels(rows["trajectory"][order])
            if "trajectory" in rows
            else None,
            part=rows["split"].to_numpy()[order] if "split" in rows else None,
        )
        if self.options.drop_duplicates:
            log = self._without_duplicates(log)
        return replace(
            log,
            source=replace(
                account.source(self.name), in_parts=bool(self.parts), deletions=self.deletions
            ),
        )

    def _without_names_of_people(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A bare `name` may be the user's, which must not be shown to others as a place's."""
        bare = [name for name in self.account.columns.get("name", ()) if plain_name(name) == "name"]
        if not bare or "name" not in rows:
            return rows
        named = rows.select("user", "poi", "name").drop_nulls().head(_ROWS_TO_JUDGE_NAMES)
        with_user, with_poi = (named.n_unique([role, "name"]) for role in ("user", "poi"))
        if not (with_user < with_poi or 1 < with_poi == with_user == named["user"].n_unique()):
            return rows
        del self.account.columns["name"]
        self.account.notes.append(
            f"Column {bare[0]!r} goes with users more than with places, so it is left out. If it "
            "does name places, choose it with --column name=NAME."
        )
        return rows.drop("name")

    def _without_duplicates(self, log: Log) -> Log:
        firsts = log.distinct_rows()
        if dropped := len(log) - len(firsts):
            self.account.set_aside["duplicate"] = dropped
            self.account.notes.append(
                f"Set aside {dropped:,} rows that repeat a user, place and instant."
            )
        return log.take(firsts)


def _from_local_times(
    table: Table, found: dict[str, pl.Series], times: TimeReader
) -> dict[str, pl.Series]:
    """A second column, of local times, gives the offsets. If it differs, the first is in UTC."""
    own = Table(
        table.name, table.frame.select(time="local_time"), {"time": "local_time"}, table.lines
    )
    local = times.sibling().read(own)
    wall = local["clock"] + local["offset"].fill_null(0).cast(pl.Int64) * MINUTE
    minutes = ((wall - found["clock"]) / (15 * MINUTE)).round() * 15
    tells = (minutes.abs() <= LARGEST_OFFSET_MIN) & (found["absolute"] | (minutes != 0))
    tells = tells.fill_null(False)
    offset = minutes.set(~tells, None).cast(pl.Int16).fill_null(found["offset"])
    return {"offset": offset, "absolute": found["absolute"] | tells}


def _time_notes(rows: pl.DataFrame, origin: str) -> list[str]:
    notes = []
    if not rows["absolute"].all():
        notes.append("Times without a zone were read as local; pass --utc if they are UTC.")
    lacks = rows["offset"].is_null() & (rows["zone"].is_null() if "zone" in rows else True)
    return [*notes, time_note(origin, lacks)]


def time_note(origin: str, lacks_offset: Bools | pl.Series) -> str:
    if not lacks_offset.any():
        return "Local time comes from the offsets or zones in the data."
    rest = "" if lacks_offset.all() else ", where the data gives no offset,"
    return f"Local time{rest} is that of {origin}."
