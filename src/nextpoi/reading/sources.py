"""From what a user names to the tables that it stands for."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

import polars as pl

from nextpoi.data.log import Part
from nextpoi.errors import DataError, some_of, unknown_name
from nextpoi.files import expanded, is_database_url
from nextpoi.reading.delimited import open_delimited
from nextpoi.reading.encodings import encoding_of, text_blocks
from nextpoi.reading.fields import PARTS
from nextpoi.reading.frames import is_frame, open_frame, open_parquet
from nextpoi.reading.json_records import is_json, open_json
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.roles import Roles
from nextpoi.reading.stores import SQLITE, Stored, read_store
from nextpoi.reading.table import Opened, text_cells
from nextpoi.reading.unpacking import Unpacked, is_workbook, opening_bytes, unpack
from nextpoi.reading.workbooks import open_workbook

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


class Sources(NamedTuple):
    """Files or frames of check-ins, the part that each is if they come so, and RecBole's places."""

    tables: list[Any]
    parts: list[Part] | None
    places: Unpacked | None


def find_sources(source: Any, scratch: ExitStack) -> Sources:
    """`source` is a path or a frame, a list of those or of dicts, or a mapping of parts to them."""
    if isinstance(source, Mapping) and source.keys() & PARTS:
        for word in source.keys() - PARTS:
            raise unknown_name("part", str(word), (part.name.lower() for part in Part))
        found = [
            (find_sources(given, scratch), Part(PARTS[word])) for word, given in source.items()
        ]
        tables = [table for own, _ in found for table in own.tables]
        _check_distinct(tables)
        if any(own.parts for own, _ in found):
            raise DataError(
                "Give all the parts as files that are named so, or else each by its option."
            )
        places = next((own.places for own, _ in found if own.places), None)
        return Sources(tables, [part for own, part in found for _ in own.tables], places)
    if isinstance(source, list) and source and all(isinstance(one, Mapping) for one in source):
        source = pl.DataFrame([*map(text_cells, source)], infer_schema_length=None)
    tables, places = [], None
    for one in source if isinstance(source, list | tuple) and source else [source]:
        if is_frame(one):
            tables.append(one)
            continue
        if is_database_url(one) or _is_sqlite(one):
            tables.append(read_store(one))
            continue
        if not isinstance(one, str | os.PathLike):
            raise DataError(
                f"Cannot read a {type(one).__name__}. Give a path, a pandas or polars data frame, "
                "or a list of those."
            )
        files = unpack(os.fspath(one), scratch)
        if files[0].name.endswith(".inter") and (beside := _item_beside(files[0].name)):
            files += unpack(beside, scratch)
        if any(file.name.endswith(".inter") for file in files):
            places = next((file for file in files if file.name.endswith(".item")), places)
            files = [file for file in files if file.name.endswith(".inter")]
        if len(files) > 1 and _parts_by_name(files) is None:
            # They could be two cities, each with a user 1.
            inside = [file.name.removeprefix(f"{PurePath(one)}/") for file in files]
            raise DataError(
                f"{one} holds several files: {some_of(inside, 10)}. Name each that you want, as "
                f"in {files[0].name}"
            )
        tables += files
    _check_distinct(tables)
    return Sources(tables, _parts_by_name(tables), places)


def _is_sqlite(source: Any) -> bool:
    is_file = isinstance(source, str | os.PathLike) and os.path.isfile(expanded(source))  # noqa: PTH113
    return (
        is_file
        and os.access(expanded(source), os.R_OK)
        and opening_bytes(expanded(source)).startswith(SQLITE)
    )


def _item_beside(name: str) -> str | None:
    beside = re.sub(r"(\.(train|valid|test))?\.inter$", ".item", name)
    return beside if expanded(beside).is_file() else None


def _check_distinct(tables: list[Any]) -> None:
    paths = [expanded(table.name).resolve() for table in tables if isinstance(table, Unpacked)]
    if len(set(paths)) < len(paths):
        twice = max(paths, key=paths.count)
        raise DataError(f"{twice} is named twice, which would count its rows twice. Name it once.")


def _parts_by_name(tables: list[Any]) -> list[Part] | None:
    """As with NYC_train.csv, NYC_val.csv and NYC_test.csv."""
    parts = []
    for table in tables:
        name = PurePath(table.name).name.lower() if isinstance(table, Unpacked) else ""
        named = {PARTS[word] for word in re.findall("[a-z]+", name) if word in PARTS}
        if len(named) != 1:
            return None
        parts.append(Part(*named))
    return parts if Part.TRAIN in parts and len(set(parts)) > 1 else None


def open_table(source: Any, roles: Roles, options: ReadOptions, frame_name: str) -> Opened:
    """`source` is one of the tables that `find_sources` gives."""
    if isinstance(source, Stored):  # the user's choices of column are for the other tables
        opened = open_frame(source.name, source.frame, replace(roles, chosen={}))
        return replace(opened, details={"format": "live store"})
    if not isinstance(source, Unpacked):
        return open_frame(frame_name, source, roles)
    name, path = source
    magic = opening_bytes(path)
    if is_workbook(path):
        return open_workbook(name, path, roles, options.sheet)
    if magic.startswith(b"PAR1"):
        return open_parquet(name, path, roles)
    if magic.startswith(b"\x1f\x8b"):
        raise DataError(f"{name} is an archive within an archive. Unpack it first.")
    if name.endswith(".nextpoi"):
        raise DataError(f"{name} is a model, and check-ins are wanted here. Give a log.")
    if magic.startswith(_OLD_WORKBOOK):
        raise DataError(f"{name} is an old or locked workbook. Save it as plain xlsx, or as CSV.")
    encoding = options.encoding or encoding_of(name, path)
    opening = next(text_blocks(name, path, encoding, whole_lines=False), "")
    if is_json(opening):
        opened = open_json(name, path, encoding, opening, roles)
    else:
        opened = open_delimited(name, path, encoding, roles)
    guessed = encoding == "Windows-1252" and not options.encoding
    notes = (f"{name} was read as {encoding}; --encoding names any other.",) * guessed
    return replace(opened, details=opened.details | {"encoding": encoding}, notes=notes)
