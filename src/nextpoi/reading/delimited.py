"""CSV and its relatives. Every cell is read as text, so that nothing is guessed."""

import csv
import re
from itertools import islice, product

import charset_normalizer
import numpy as np
import polars as pl

from nextpoi.errors import DataError
from nextpoi.reading.roles import Roles
from nextpoi.reading.table import Table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 30
_LONGEST_HEADER = 100_000


def read_delimited(name: str, data: bytes, roles: Roles, encoding: str | None) -> Table:
    text = _decode(name, data, encoding).removeprefix("\ufeff")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    header_line, separator, header = _find_header(name, text, roles)
    positions = roles.assign(name, header)
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            skip_lines=header_line,
            # One more than the header has, to catch the rows that spill over.
            schema={str(position): pl.String for position in range(len(header) + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError as error:
        raise _quoting_error(name, text, header_line) from error

    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    heights = 1 + cells.select(breaks).to_series().to_numpy().astype(np.int64)
    lines = header_line + 1 + np.cumsum(heights) - heights
    filled = cells.select(pl.all().str.contains(r"\S").fill_null(False))
    kept = filled.select(pl.any_horizontal(pl.all())).to_series()
    table = Table(
        name,
        cells.select(**{role: str(position) for role, position in positions.items()}).filter(kept),
        {role: header[position] for role, position in positions.items()},
        lines[kept.to_numpy()],
        unit="line",
    )
    table.reject(
        filled[:, -1].filter(kept),
        "more cells than the header",
        fix=f"Put double quotes around a cell that holds {separator!r}.",
    )
    return table


def _decode(name: str, data: bytes, encoding: str | None) -> str:
    if encoding is None:
        matches = charset_normalizer.from_bytes(
            data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
        )
        encoding = next(
            (e for e in _ENCODINGS for m in matches if e in m.could_be_from_charset), ""
        )
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeError as error:
        raise DataError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Give a CSV or "
            "Parquet file, and name any other encoding with --encoding."
        ) from error


def _find_header(name: str, text: str, roles: Roles) -> tuple[int, str, list[str]]:
    """The early line and the separator that reveal the most roles, and the names in that line."""
    top = islice(enumerate(text[:_LONGEST_HEADER].split("\n"), 1), _LINES_ABOVE_HEADER)
    readings = [
        (
            number,
            separator,
            [cell.strip() for cell in next(csv.reader([line], delimiter=separator))],
        )
        for (number, line), separator in product(top, _SEPARATORS)
        if line.strip()
    ]
    if not readings:
        raise DataError(f"{name} is empty. It needs a header line, and a line for each check-in.")
    return max(readings, key=lambda r: (roles.count(r[2]), -r[0], len(r[2])))


def _quoting_error(name: str, text: str, header_line: int) -> DataError:
    well_quoted = re.compile(
        rf'(?:[^"]|(?<![^{_SEPARATORS}])"(?:[^"]|"")*+"(?![^{_SEPARATORS}]))*+'
    )
    lines = islice(enumerate(text.split("\n"), 1), header_line, None)
    where = next((f", line {n}" for n, line in lines if not well_quoted.fullmatch(line)), "")
    return DataError(
        f"{name}{where}: a double quote is out of place. Quote the whole cell, with no space "
        "outside the quotes, and double any quote inside it."
    )
