"""Excel workbooks. Cells are read as text, and dates come out as ISO 8601."""

import re
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from nextpoi.errors import DataError, some_of, unknown_name
from nextpoi.reading.delimited import filled_rows
from nextpoi.reading.headers import ROWS_TO_SEARCH, Header, find_header
from nextpoi.reading.roles import Roles
from nextpoi.reading.table import Opened, Table

_MOST_CELLS = 100_000_000
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def open_workbook(name: str, path: Path, roles: Roles, sheet: str | None) -> Opened:
    import fastexcel  # most logs are not workbooks

    try:
        _check_extents(name, path)
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown_name("--sheet", sheet, book.sheet_names)
        sheets = {
            title: pl.DataFrame(
                book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            )
            for title in (book.sheet_names if sheet is None else [sheet])
        }
    except (fastexcel.FastExcelError, BadZipFile, zlib.error) as error:
        raise DataError(f"{name} is a damaged workbook. Save it again, or as CSV.") from error
    title, header = _choose_sheet(name, sheets, roles)
    cells, columns = sheets[title][header.skipped :], roles.assign(name, header.names)
    kept = filled_rows(cells, columns)

    def table() -> Table:
        rows = header.skipped + 1 + np.flatnonzero(kept.to_numpy())
        found = columns.table(lambda position: cells[:, position].filter(kept), rows)
        for role in found.columns.keys() & {"user", "poi"}:
            fix = "Format that column as text, and enter the ids again."
            found.reject(
                _rounded(found.frame[role]), f"{role} was rounded by a spreadsheet", role, fix
            )
        return found

    return Opened(name, lambda: iter([table]), {"format": f"workbook, sheet {title!r}"})


def _rounded(ids: pl.Series) -> pl.Series:
    """Long ids that were text would hardly all be just what a float can hold."""
    is_long = ids.str.contains(r"^[1-9][0-9]{16,39}$").fill_null(False)
    return is_long & all(f"{float(text):.0f}" == text for text in ids.filter(is_long).unique())


def _choose_sheet(name: str, sheets: dict[str, pl.DataFrame], roles: Roles) -> tuple[str, Header]:
    headers = {
        title: find_header(
            name,
            (
                Header(number, [(cell or "").strip() for cell in row])
                for number, row in enumerate(cells.head(ROWS_TO_SEARCH).rows(), 1)
            ),
            roles,
        )
        for title, cells in sheets.items()
        if any(any(row) for row in cells.head(ROWS_TO_SEARCH).rows())
    }
    if not headers:
        raise DataError(f"{name} is empty. It needs a header, and a row for each check-in.")
    fitting = [title for title, header in headers.items() if roles.are_met(header.names)]
    best = max(fitting or headers, key=lambda title: roles.count(headers[title].names))
    if "time" in roles.required and len(fitting) > 1:
        raise DataError(
            f"{name} has check-ins on several sheets: {some_of(fitting)}. Choose with --sheet NAME."
        )
    return best, headers[best]


def _check_extents(name: str, path: Path) -> None:
    """A sheet is held as a whole rectangle, which one stray cell can make enormous."""
    with ZipFile(path) as archive:
        for part in (n for n in archive.namelist() if n.startswith("xl/worksheets/")):
            with archive.open(part) as stream:
                extent = _EXTENT.search(stream.read(4096))
            if extent:
                width = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
                if width * int(extent[2]) > _MOST_CELLS:
                    raise DataError(
                        f"{name} has a sheet that reaches to {b''.join(extent.groups()).decode()}, "
                        f"past the limit of {_MOST_CELLS:,} cells. Clear stray cells, or use CSV."
                    )
