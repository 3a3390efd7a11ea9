"""JSON and JSON Lines. Numbers are kept as they are written, so that no id is rounded."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.arrays import Ints
from nextpoi.errors import DataError
from nextpoi.reading.encodings import text_blocks
from nextpoi.reading.roles import Roles
from nextpoi.reading.table import ROWS_PER_CHUNK, Opened, Table

LARGEST_DOCUMENT = 1 << 30
_DEEPEST = 4
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

Record = dict[str, Any]


def is_json(opening: str) -> bool:
    """A CSV's title may start with a bracket too."""
    return "".join(opening[:1000].split()).startswith(('{"', "[{", "[]", "{}"))


def open_json(name: str, path: Path, encoding: str, opening: str, roles: Roles) -> Opened:
    first, _, rest = opening.lstrip().partition("\n")
    second = rest.lstrip().partition("\n")[0]
    if first.startswith("{") and second.startswith("{") and (_parsed(first) or _parsed(second)):
        return Opened(name, partial(_lines, name, path, encoding, roles), {"format": "JSON Lines"})
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise DataError(f"{name} is past the limit of 1 GiB for JSON. Save it as JSON Lines.")
    try:
        records = _records(
            _DECODER.decode("".join(text_blocks(name, path, encoding, False))), roles
        )
    except json.JSONDecodeError as error:
        raise DataError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError:
        raise DataError(f"{name} is nested too deeply. It should be a list of objects.") from None

    def chunks() -> Iterator[Callable[[], Table]]:
        header: dict[str, None] = {}
        for start in range(0, len(records), ROWS_PER_CHUNK):
            run = records[start : start + ROWS_PER_CHUNK]
            yield _table(name, run, start + 1 + np.arange(len(run)), "record", header, roles)

    return Opened(name, chunks, {"format": "JSON"})


def _parsed(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError):
        return None


def _records(document: Any, roles: Roles) -> list[Any]:
    """From a list, an object around one, a table as pandas writes it, or a single record."""
    if isinstance(document, list):
        return document
    for records in _readings(document, _DEEPEST):
        if records and isinstance(records[0], dict) and roles.are_met([*_flat(records[0])]):
            return records
    return next((v for v in document.values() if isinstance(v, list)), [document])


def _readings(document: Record, depth: int) -> Iterator[list[Any]]:
    values, names, rows = [*document.values()], document.get("columns"), document.get("data")
    yield from (value for value in values if isinstance(value, list))
    if isinstance(names, list) and isinstance(rows, list):
        yield [
            dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row
            for row in rows
        ]
    columns = [dict(enumerate(v)) if isinstance(v, list) else v for v in values]
    if columns and all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        yield [
            {key: c[row] for key, c in zip(document, columns, strict=True)} for row in columns[0]
        ]
        yield values
    yield [document]
    for value in values if depth else ():
        if isinstance(value, dict):
            yield from _readings(value, depth - 1)


def _lines(name: str, path: Path, encoding: str, roles: Roles) -> Iterator[Callable[[], Table]]:
    header: dict[str, None] = {}
    first = 1
    for block in text_blocks(name, path, encoding):
        lines = block.split("\n")
        filled = [number for number, line in enumerate(lines) if line.strip()]
        records = [_parsed(lines[number]) for number in filled]
        yield _table(name, records, first + np.array(filled, np.int64), "line", header, roles)
        first += len(lines) - 1


def _flat(record: Record, prefix: str = "", depth: int = _DEEPEST) -> Record:
    """`{"venue": {"id": 1}}` as `{"venue.id": 1}`. Of a GeoJSON point, its properties and place."""
    if dict not in map(type, record.values()) and not prefix:
        return record
    if record.get("type") == "Feature" and isinstance(record.get("properties"), dict):
        point = (
            record["geometry"].get("coordinates")
            if isinstance(record.get("geometry"), dict)
            else None
        )
        position = zip(
            ("geo.lon", "geo.lat"), point if isinstance(point, list) else (), strict=False
        )
        record = record["properties"] | dict(position)
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            flat |= _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            flat[prefix + key] = value
    return flat


def _table(
    name: str, records: list[Any], lines: Ints, unit: str, header: dict[str, None], roles: Roles
) -> Callable[[], Table]:
    """`header` gathers the keys seen so far, as a record may leave some out."""
    rows = [_flat(record) if isinstance(record, dict) else {} for record in records]
    for keys in dict.fromkeys(map(tuple, rows)):
        header |= dict.fromkeys(keys)
    # A key that holds an object in some records, and null in others, is no column of its own.
    objects = {key[:end] for key in header for end, c in enumerate(key) if c == "."}
    objects = {key for key in objects & header.keys() if all(row.get(key) is None for row in rows)}
    columns = roles.assign(name, [key for key in header if key not in objects])

    def cells(position: int) -> pl.Series:
        key = columns.header[position]
        values = [row.get(key) for row in rows]
        if {list, dict} & set(map(type, values)):
            raise DataError(
                f"{name}: {key!r} holds lists, not text or numbers. Choose another key, or none, "
                "with --column ROLE=NAME."
            )
        try:
            return pl.Series(
                [str(v) if isinstance(v, bool) else v for v in values], dtype=pl.String
            )
        except (UnicodeError, TypeError, ValueError) as error:
            raise DataError(f"{name}: {key!r} holds half of a character. Correct it.") from error

    def table() -> Table:
        found = columns.table(cells, lines, unit)
        is_broken = [not isinstance(record, dict) for record in records]
        found.reject(pl.Series(is_broken, dtype=pl.Boolean), "not a JSON object")
        return found

    return table
