"""A table of another tool's answers: query, poi, and rank or score."""

from contextlib import ExitStack
from typing import Any

import polars as pl

from nextpoi.errors import DataError
from nextpoi.reading import fields
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.roles import PLACE_NAMES, Roles
from nextpoi.reading.rows import Account
from nextpoi.reading.sources import find_sources, open_table
from nextpoi.reading.table import Table

_NAMES = {"query": ("query",), "poi": PLACE_NAMES["poi"], "rank": ("rank",), "score": ("score",)}


def read_ranked_lists(source: Any) -> tuple[str, pl.DataFrame]:
    """Its name, and the columns `query`, `poi` and `score`, which is higher for a better place."""
    with ExitStack() as scratch:
        [table, *_] = find_sources(source, scratch).tables
        opened = open_table(table, Roles(_NAMES, ("query", "poi"), {}), ReadOptions(), "lists")
        rows = Account(skip_bad_rows=False).gather(opened, _values)
    if rows.is_empty():
        raise DataError(f"{opened.name} has no rows. It needs query, poi, and rank or score.")
    rows = rows.cast({pl.Categorical: pl.String})
    if (twice := rows.filter(pl.struct("query", "poi").is_duplicated())).height:
        raise DataError(
            f"{opened.name} lists {twice['poi'][0]!r} twice for query {twice['query'][0]!r}."
        )
    return opened.name, rows


def _values(table: Table) -> dict[str, pl.Series]:
    role = next((role for role in ("score", "rank") if role in table.columns), None)
    if role is None:
        raise DataError(f"{table.name} has no column for rank or score. Add one.")
    score = fields.numbers(table, role) * (1 if role == "score" else -1)
    table.reject(~score.is_finite().fill_null(False), f"{role} is not a number", role)
    return {"query": fields.ids(table, "query"), "poi": fields.ids(table, "poi"), "score": score}
