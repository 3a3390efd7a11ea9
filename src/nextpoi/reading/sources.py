"""Opening a file or a data frame as a table."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nextpoi.errors import DataError, FileError
from nextpoi.files import expanded
from nextpoi.reading.delimited import read_delimited
from nextpoi.reading.roles import Roles
from nextpoi.reading.table import Table, cell_text


def open_table(
    source: Any, roles: Roles, encoding: str | None, frame_name: str = "the data frame"
) -> Table:
    """`source` is a path, or a polars or pandas frame."""
    if isinstance(source, str | os.PathLike):
        return _open_file(os.fspath(source), roles, encoding)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        try:
            return _from_polars(frame_name, source.lazy(), roles)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise DataError(f"Cannot collect {frame_name}: {error}") from error
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_pandas(frame_name, source, roles)
    raise DataError(
        f"Cannot read a {type(source).__name__}. Give a path, or a pandas or polars data frame."
    )


def _open_file(name: str, roles: Roles, encoding: str | None) -> Table:
    try:
        data = expanded(name).read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    if data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise DataError(f"{name} is an archive or a workbook. Unpack it, or save it as CSV.")
    if not data.startswith(b"PAR1"):
        return read_delimited(name, data, roles, encoding)
    try:
        return _from_polars(name, pl.scan_parquet(data), roles)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"{name} is a damaged or cut-off Parquet file. Export it again.") from error


def _from_polars(name: str, frame: pl.LazyFrame, roles: Roles) -> Table:
    header = frame.collect_schema().names()
    positions = roles.assign(name, header)
    cells = frame.select(**{role: pl.nth(i) for role, i in positions.items()}).collect()
    return _frame_table(name, cells, header, positions)


def _from_pandas(name: str, frame: Any, roles: Roles) -> Table:
    header = [str(column) for column in frame.columns]
    positions = roles.assign(name, header)
    cells = pl.DataFrame({role: _from_series(frame.iloc[:, i]) for role, i in positions.items()})
    return _frame_table(name, cells, header, positions)


def _from_series(column: Any) -> pl.Series:
    """Polars's own conversion needs PyArrow, which pandas users need not have."""
    if zone := getattr(column.dtype, "tz", None):
        instants = pl.Series(column.dt.tz_convert(None).dt.as_unit("us").to_numpy())
        if key := getattr(zone, "key", "UTC" if str(zone) == "UTC" else None):
            return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(key)
    elif column.dtype.kind == "M":
        return pl.Series(column.dt.as_unit("us").to_numpy())
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy())
    cells = zip(column.astype(object).tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if gap else cell_text(cell) for cell, gap in cells], dtype=pl.String)


def _frame_table(
    name: str, cells: pl.DataFrame, header: Sequence[str], positions: dict[str, int]
) -> Table:
    columns = {role: header[position] for role, position in positions.items()}
    return Table(name, cells, columns, np.arange(1, len(cells) + 1))
