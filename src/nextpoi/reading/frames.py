"""Data frames and Parquet files, whose columns have types."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from nextpoi.errors import DataError
from nextpoi.reading.roles import Roles
from nextpoi.reading.table import ROWS_PER_CHUNK, Opened, Table, cell_text


def is_frame(source: Any) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or (
        hasattr(source, "iloc") and hasattr(source, "columns")
    )


def open_frame(name: str, frame: Any, roles: Roles) -> Opened:
    if isinstance(frame, pl.LazyFrame):
        with _failing_as(f"Cannot collect {name}: {{error}}"):
            frame = frame.collect()
    columns = roles.assign(name, [str(column) for column in frame.columns])

    def table(first: int) -> Table:
        rows = slice(first, first + ROWS_PER_CHUNK)
        numbers = np.arange(first, min(rows.stop, len(frame))) + 1
        if isinstance(frame, pl.DataFrame):
            return columns.table(lambda i: frame.to_series(i)[rows], numbers)
        return columns.table(lambda i: _from_pandas(frame.iloc[rows, i]), numbers)

    return Opened(
        name, partial(_chunks, table, len(frame), ROWS_PER_CHUNK), {"format": "data frame"}
    )


def open_parquet(name: str, path: Any, roles: Roles) -> Opened:
    damaged = f"{name} is a damaged or cut-off Parquet file. Export it again."
    with _failing_as(damaged):
        scan = pl.scan_parquet(path, glob=False)
        header, length = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    columns = roles.assign(name, header)
    wanted = {str(i): pl.nth(i) for found in columns.positions.values() for i in found}
    size = 4 * ROWS_PER_CHUNK  # a group of rows is decoded again for each chunk that it reaches

    def table(first: int) -> Table:
        with _failing_as(damaged):
            cells = scan.select(**wanted).slice(first, size).collect()
        return columns.table(lambda i: cells[str(i)], first + 1 + np.arange(len(cells)))

    return Opened(name, partial(_chunks, table, length, size), {"format": "Parquet"})


def _chunks(table: Callable[[int], Table], length: int, size: int) -> Iterator[Callable[[], Table]]:
    return (partial(table, first) for first in range(0, length, size))


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(message.replace("{error}", str(error))) from error


def _from_pandas(column: Any) -> pl.Series:
    """Polars's own conversion needs PyArrow, which pandas users need not have."""
    if zone := getattr(column.dtype, "tz", None):
        instants = pl.Series(column.dt.tz_convert(None).dt.as_unit("us").to_numpy())
        if key := getattr(zone, "key", "UTC" if str(zone) == "UTC" else None):
            return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(key)
    elif column.dtype.kind == "M":
        return pl.Series(column.dt.as_unit("us").to_numpy())
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy())
    cells = column.astype(object).where(column.notna(), None).tolist()
    with suppress(TypeError):  # unless some cell is not text
        return pl.Series(cells, dtype=pl.String)
    return pl.Series([None if cell is None else cell_text(cell) for cell in cells], dtype=pl.String)
