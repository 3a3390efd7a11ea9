"""CSV and its relatives. Every cell is read as text, so that nothing is guessed."""

import csv
import re
from itertools import islice, product

import numpy as np
import polars as pl

from nextpoi.data.arrays import Bools, Ints
from nextpoi.errors import DataError
from nextpoi.reading.encodings import to_utf8
from nextpoi.reading.roles import Roles
from nextpoi.reading.table import Table

_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 30
_LONGEST_HEADER = 100_000
_LIKE_A_TIME = re.compile(r"\d:\d\d|\d{4}-\d\d|\d{9}")


def read_delimited(name: str, data: bytes, roles: Roles, encoding: str | None) -> Table:
    data, encoding = to_utf8(name, data, encoding)
    header_line, separator, header = _find_header(name, data, roles)
    positions = roles.assign(name, header)
    cells = _read_cells(name, data, header_line, separator, len(header))
    lines, widths, is_unfinished = _measure_rows(name, data, cells, header_line, separator)
    filled = cells.select(pl.all().str.contains(r"\S").fill_null(False))
    kept = filled.select(pl.any_horizontal(pl.all())).to_series().to_numpy()
    table = Table(
        name,
        cells.select(**{role: str(position) for role, position in positions.items()}).filter(kept),
        {role: header[position] for role, position in positions.items()},
        lines[kept],
        unit="line",
    )
    if encoding == "cp1252":
        table.notes.append(f"{name} was read as Windows-1252; --encoding names any other.")
    # Some programs end every row with a separator, and some leave out a row's last, empty cells.
    usual = max(len(header), int(np.bincount(widths[kept], minlength=1).argmax()))
    spills = filled[:, -1].to_numpy() | (widths > usual)
    fix = f"Put double quotes around a cell that holds {separator!r}."
    table.reject(pl.Series(spills[kept]), "more cells than the header", fix=fix)
    table.reject(pl.Series((is_unfinished & (widths < len(header)))[kept]), "the file is cut off")
    return table


def _read_cells(
    name: str, data: bytes, header_line: int, separator: str, width: int
) -> pl.DataFrame:
    """With one more column than the header has, to catch the rows that spill over."""
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=header_line,
            schema={str(position): pl.String for position in range(width + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError as error:
        raise _quoting_error(name, data.decode(), header_line) from error


def _measure_rows(
    name: str, data: bytes, cells: pl.DataFrame, header_line: int, separator: str
) -> tuple[Ints, Ints, Bools]:
    """Each row's first line, its number of cells, and whether it lacks a line end."""
    breaks, quoted = _count_in_cells(cells, "\n"), _count_in_cells(cells, separator)
    last_lines = header_line + np.cumsum(breaks + 1)
    lines = last_lines - breaks
    for row in np.flatnonzero((breaks > 0) & (quoted >= breaks * (cells.width - 2))).tolist():
        if any("\n" in cell and _LIKE_A_TIME.search(cell) for cell in filter(None, cells.row(row))):
            raise DataError(
                f"{name}, line {lines[row]}: a double quote opens here and closes only on line "
                f"{last_lines[row]}, which hides the rows between. Remove it."
            )
    characters = np.frombuffer(data, np.uint8)
    line_ends = np.append(np.flatnonzero(characters == ord("\n")), len(data))
    separators_up_to = np.flatnonzero(characters == ord(separator)).searchsorted(line_ends)
    widths = 1 + separators_up_to[last_lines - 1] - separators_up_to[lines - 2] - quoted
    return lines, widths, last_lines == len(line_ends)


def _count_in_cells(cells: pl.DataFrame, text: str) -> Ints:
    counts = pl.sum_horizontal(pl.all().str.count_matches(text, literal=True))
    return cells.select(counts).to_series().to_numpy().astype(np.int64)


def _find_header(name: str, data: bytes, roles: Roles) -> tuple[int, str, list[str]]:
    """The early line and the separator that reveal the most roles, and the names in that line."""
    opening = data[:_LONGEST_HEADER].decode(errors="ignore")
    top = islice(enumerate(opening.split("\n"), 1), _LINES_ABOVE_HEADER)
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
