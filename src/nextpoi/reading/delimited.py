"""CSV and its relatives. Every cell is read as text, so that nothing is guessed."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from nextpoi.errors import DataError
from nextpoi.reading.encodings import check_line, text_blocks
from nextpoi.reading.headers import ROWS_TO_SEARCH, Header, find_header
from nextpoi.reading.quoting import measure_rows
from nextpoi.reading.roles import Columns, Roles
from nextpoi.reading.table import Opened, Table, trimmed

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_LONGEST_HEADER = 100_000


def open_delimited(name: str, path: Path, encoding: str, roles: Roles) -> Opened:
    opening = next(text_blocks(name, path, encoding), "")[:_LONGEST_HEADER]
    readings = (
        Header(number, _cells(line, separator), separator)
        for number, line in enumerate(opening.split("\n")[:ROWS_TO_SEARCH], 1)
        for separator in _SEPARATORS
        if line.strip("".join(_SEPARATORS))
        and not (separator == " " and any(other in line for other in ",\t;|"))
    )
    if opening[:1000].count("\0") > len(opening[:1000]) // 3:
        raise DataError(f"{name} is not plain text. If it is UTF-16, pass --encoding utf-16-le.")
    header = find_header(name, readings, roles)
    columns = roles.assign(name, header.names)
    # Some programs end every row with a separator.
    below = opening.split("\n")[header.skipped : header.skipped + ROWS_TO_SEARCH]
    widths = [len(_cells(line, header.separator)) for line in below if line.strip()]
    usual = max(len(header.names), int(np.bincount(widths or [0]).argmax()))

    def chunks() -> Iterator[Callable[[], Table]]:
        line = header.skipped + 1
        for index, text in enumerate(text_blocks(name, path, encoding)):
            data = text.encode()
            if not index:
                data = b"".join(data.split(b"\n", header.skipped)[header.skipped :])
            yield partial(_parse, data, columns, header.separator, usual, line)
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    layout = f", in the layout of {header.layout}" if header.layout else ""
    details = {"format": f"text with {_SEPARATORS[header.separator]}{layout}"}
    return Opened(name, chunks, details)


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _parse(data: bytes, columns: Columns, separator: str, usual: int, first_line: int) -> Table:
    name, width = columns.source, len(columns.header)
    data, lines, widths, lengths = measure_rows(name, data or b"\n", separator, width, first_line)
    check_line(name, lengths.max())
    try:
        cells = pl.read_csv(
            b"\n" + data,
            has_header=False,
            separator=separator,
            skip_lines=1,  # or a first cell that looks like a compressed file would be unpacked
            schema={str(position): pl.String for position in range(usual)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{name} cannot be read from line {first_line} on: {error}") from error
    is_cut_off = np.zeros(len(cells), bool)
    is_cut_off[-1] = not data.endswith(b"\n") and widths[-1] < width
    spills = widths > usual
    for column in cells.get_columns()[width:]:
        spills |= trimmed(column).is_not_null().to_numpy()
    kept = filled_rows(cells, columns)
    table = columns.table(lambda i: cells[:, i].filter(kept), first_line + lines[kept], "line")
    fix = f"Put double quotes around a cell that holds {separator!r}."
    table.reject(pl.Series(spills).filter(kept), "more cells than the header", fix=fix)
    table.reject(pl.Series(is_cut_off).filter(kept), "the file is cut off")
    if (is_short := pl.Series(widths < width).filter(kept)).any():
        # A program that writes out one row's last, empty cell would write out another's.
        if (pl.Series(widths == width) & cells[:, width - 1].is_null() & kept).any():
            table.reject(is_short, "fewer cells than the header")
        else:
            table.notes.append(f"Some rows of {name} are short. Their last cells count as empty.")
    return table


def filled_rows(cells: pl.DataFrame, columns: Columns) -> pl.Series:
    """Whether each row has any cell that is not blank."""
    has_poi = cells[:, columns.positions["poi"][0]] >= "!"  # far quicker than looking at every cell
    if has_poi.all(ignore_nulls=False):
        return has_poi
    return cells.select(pl.any_horizontal(pl.all().str.contains(r"\S").fill_null(False)))[:, 0]
