"""The live store: check-ins and deletions, in SQLite or PostgreSQL."""

import os
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql

from nextpoi.data.deletions import key_of
from nextpoi.databases import SECONDS_TO_WAIT, postgres_url
from nextpoi.errors import DataError, FileError, StoreError, needing_extra
from nextpoi.files import StrPath, expanded, is_database_url

SCHEMA_VERSION = 1
_ROWS_PER_READ = 50_000

_tables = sql.MetaData()
# Its one row is locked by every write, so numbers in `sequence` become visible in order.
_META = sql.Table(
    "nextpoi_meta",
    _tables,
    sql.Column("schema_version", sql.Integer, nullable=False),
    sql.Column("identity", sql.Text, nullable=False),
    sql.Column("sequence", sql.BigInteger, nullable=False),
    sql.Column("last_deletion", sql.BigInteger, nullable=False),
)
_CHECKINS = sql.Table(
    "nextpoi_checkins",
    _tables,
    sql.Column(
        "sequence",
        sql.BigInteger().with_variant(sql.Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    *(sql.Column(name, sql.Text, nullable=False) for name in ("user_id", "poi")),
    sql.Column("time_us", sql.BigInteger, nullable=False),
    sql.Column("offset_min", sql.SmallInteger, nullable=False),
    sql.Column("zone", sql.Text, nullable=False),
    *(sql.Column(name, sql.Double) for name in ("lat", "lon")),
    *(sql.Column(name, sql.Text) for name in ("category", "name")),
    *(sql.Column(name, sql.Text, index=True) for name in ("user_key", "visit_key", "id_key")),
)
_DELETIONS = sql.Table(
    "nextpoi_deletions",
    _tables,
    sql.Column("user_key", sql.Text, primary_key=True),
    sql.Column("sequence", sql.BigInteger, nullable=False, index=True),
)
_VISIT_COLUMNS = [*_CHECKINS.c][1:-3]
_POSITION = sql.select(_META.c.identity, _META.c.sequence, _META.c.last_deletion)


class Visit(NamedTuple):
    user: str
    poi: str
    time: int
    offset_min: int
    zone: str
    lat: float | None = None
    lon: float | None = None
    category: str | None = None
    name: str | None = None


class Position(NamedTuple):
    """How far a store has come. One that was replaced has another `identity`."""

    identity: str = ""
    sequence: int = 0
    last_deletion: int = 0


class Store:
    """`where` is a PostgreSQL URL or a SQLite file, which `create` makes if it is missing."""

    def __init__(self, where: StrPath, create: bool = False) -> None:
        self._file = None if is_database_url(where) else expanded(where).absolute()
        self.name, self._engine = (
            _sqlite(self._file, create) if self._file else _postgres(str(where))
        )
        self._inode = self._file.stat().st_ino if self._file else None
        try:
            self._check_schema(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def _check_schema(self, create: bool) -> None:
        with self._transaction() as db:
            if create:  # several workers may start at once
                db.exec_driver_sql(
                    "BEGIN IMMEDIATE" if self._file else "SELECT pg_advisory_xact_lock(7261)"
                )
            existing = sql.inspect(db).get_table_names()
            if _META.name not in existing:
                if not create or (self._file and existing):
                    raise FileError(f"{self.name} is not a nextpoi store. Name another.")
                _tables.create_all(db)
                db.execute(_META.insert().values((SCHEMA_VERSION, uuid.uuid4().hex, 0, 0)))
            if (
                found := db.execute(sql.select(_META.c.schema_version)).scalar_one()
            ) > SCHEMA_VERSION:
                raise FileError(
                    f"{self.name} was written by a newer nextpoi, in schema {found}; this one "
                    f"reads up to schema {SCHEMA_VERSION}. Upgrade nextpoi."
                )
        if create and self._file:
            with self._transaction() as db:
                db.exec_driver_sql("PRAGMA journal_mode=WAL")

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            self._check_file()
            with self._engine.begin() as db:
                yield db
            self._check_file()
        except (sql.exc.SQLAlchemyError, OSError) as error:
            # Only the first line, as a database may quote a row in its details.
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"Cannot use the store {self.name}: {cause}") from None

    def _check_file(self) -> None:
        """SQLite would go on writing to a file that has been deleted."""
        if self._file and (inode := self._file.stat().st_ino) != self._inode:
            self._engine.dispose()
            self._inode = inode
            raise OSError("it was replaced")

    def add(self, visits: Sequence[Visit], ids: Sequence[str | None]) -> int:
        """How many were new. A retry is known by user and id, else by user, place and instant."""
        keys = [
            (
                key_of(v.user),
                key_of(v.user, v.poi, v.time),
                None if own is None else key_of(v.user, own),
            )
            for v, own in zip(visits, ids, strict=True)
        ]
        _, by_visit, by_id = _CHECKINS.c[-3:]
        wanted = by_visit.in_([k[1] for k in keys]) | by_id.in_([k[2] for k in keys if k[2]])
        with self._transaction() as db:
            last, rows = self._advance(db, len(visits)), []
            found = db.execute(sql.select(_CHECKINS.c.poi, by_visit, by_id).where(wanted))
            poi_of = {key: poi for poi, *own in found for key in own}
            for number, (visit, own) in enumerate(zip(visits, keys, strict=True)):
                if (poi := poi_of.get(own[2] or own[1])) is None:
                    poi_of.update(dict.fromkeys(own[1:], visit.poi))
                    row = last - len(visits) + 1 + number, *visit, *own
                    rows.append(dict(zip(_CHECKINS.c.keys(), row, strict=True)))
                elif poi != visit.poi:
                    raise DataError(
                        f"Check-in {number + 1} has the id {ids[number]!r:.60}, as does one of the "
                        "same user at another place. Give each its own id. Nothing was stored."
                    )
            if rows:
                db.execute(_CHECKINS.insert(), rows)
        return len(rows)

    def delete(self, user: str) -> int:
        """Remove a user's check-ins, and note that older copies of them must not be served."""
        key = key_of(user)
        with self._transaction() as db:
            db.execute(_META.update().values(last_deletion=(sequence := self._advance(db, 1))))
            db.execute(_DELETIONS.delete().where(_DELETIONS.c.user_key == key))
            db.execute(_DELETIONS.insert().values((key, sequence)))
            removed = db.execute(_CHECKINS.delete().where(_CHECKINS.c.user_key == key)).rowcount
        if self._file:
            with self._transaction() as db:  # or the rows would stay in the write-ahead log
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
        return removed

    @staticmethod
    def _advance(db: sql.Connection, count: int) -> int:
        raised = _META.update().values(sequence=_META.c.sequence + count)
        return db.execute(raised.returning(_META.c.sequence)).scalar_one()

    def position(self) -> Position:
        try:
            return self._position()
        except StoreError:  # a connection may have died while idle, and has now been dropped
            return self._position()

    def _position(self) -> Position:
        with self._transaction() as db:
            return Position(*db.execute(_POSITION).one())

    def visits(self, after: int, up_to: int, user: str | None = None) -> Iterator[Visit]:
        """In the order that they came."""
        step = _ROWS_PER_READ if user is None else max(1, up_to)
        for first in range(after + 1, up_to + 1, step):
            span = _CHECKINS.c.sequence.between(first, min(up_to, first + step - 1))
            own = sql.true() if user is None else _CHECKINS.c.user_key == key_of(user)
            with self._transaction() as db:
                rows = db.execute(
                    sql.select(*_VISIT_COLUMNS).where(span, own).order_by(_CHECKINS.c.sequence)
                ).all()
            yield from map(Visit._make, rows)

    def deletions(self, after: int = 0) -> frozenset[str]:
        """The `key_of` each deleted user."""
        wanted = sql.select(_DELETIONS.c.user_key).where(_DELETIONS.c.sequence > after)
        with self._transaction() as db:
            return frozenset(db.scalars(wanted))


def _sqlite(path: Path, create: bool) -> tuple[str, sql.Engine]:
    try:
        if create and not path.exists():
            # SQLite gives its journals the same permissions.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        path.stat()
    except OSError as error:
        raise FileError(
            f"Cannot open the store {path}: {error.strerror}. Name another with --store."
        ) from error

    def connect() -> Any:
        db = sqlite3.connect(
            f"{path.as_uri()}?mode=rw", SECONDS_TO_WAIT, uri=True, check_same_thread=False
        )
        db.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON")
        return db

    return str(path), sql.create_engine(
        "sqlite://", creator=connect, poolclass=sql.QueuePool, hide_parameters=True
    )


def _postgres(url: str) -> tuple[str, sql.Engine]:
    full = postgres_url(url)
    with needing_extra("postgres", "A PostgreSQL store"):
        engine = sql.create_engine(full, hide_parameters=True)
    return full.set(drivername="postgresql", query={}).render_as_string(), engine
