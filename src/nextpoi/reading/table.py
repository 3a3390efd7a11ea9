"""A run of a table's rows, with its columns by role, and the account of those that are unusable."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.arrays import Bools, Ints
from nextpoi.errors import DataError

ROWS_PER_CHUNK = 1 << 18
_EXAMPLES = 3


def cell_text(value: Any) -> str:
    """A Python value as a table's cell would give it.

    7.0 is the id 7, because pandas turns a column of integers into floats for one gap.
    """
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if abs(np.spacing(value)) > 1:
            raise DataError(f"{value} is a float too large to be exact. Load ids as text.")
        return str(int(value))
    return str(value).strip()


def text_cells(record: Mapping[Any, Any]) -> dict[str, str | None]:
    return {str(key): None if value is None else cell_text(value) for key, value in record.items()}


@dataclass
class Complaint:
    """The rows that were rejected for one reason."""

    rows: int
    examples: list[str]
    fix: str

    def add(self, more: "Complaint") -> None:
        self.rows += more.rows
        self.examples = (self.examples + more.examples)[:_EXAMPLES]

    def __str__(self) -> str:
        unlisted = self.rows - len(self.examples)
        more = f" and {unlisted:,} more" if unlisted else ""
        return f"{', '.join(self.examples)}{more}. {self.fix}".strip()


@dataclass
class Table:
    """`frame` has a column for each role found, still as the source typed it.

    Attributes:
        columns: The source's own name for each role.
        lines: Where each row is in the source, counted from 1, in `unit`s.
        header: All of the source's columns.
    """

    name: str
    frame: pl.DataFrame
    columns: dict[str, str]
    lines: Ints
    unit: str = "row"
    header: list[str] = field(default_factory=list)
    complaints: dict[str, Complaint] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.usable: Bools = np.ones(len(self.frame), bool)

    def text(self, role: str) -> pl.Series:
        """A role's cells as trimmed text, with null for the empty ones."""
        cells = self.frame[role]
        if not is_textual(cells.dtype):
            raise DataError(
                f"{self.name}: column {self.columns[role]!r} holds {cells.dtype}, not text or "
                f"numbers. Convert it, or choose another with --column {role}=NAME."
            )
        if cells.dtype.is_float() or cells.dtype.is_decimal():
            cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
            return cells.cast(pl.String).str.replace(r"\.0+$", "")
        return trimmed(cells)

    def reject(self, bad: pl.Series, reason: str, role: str | None = None, fix: str = "") -> None:
        """Mark rows as unusable. A row is counted under the first reason that applies."""
        if not bad.any():
            return
        rows = np.flatnonzero(bad.fill_null(False).to_numpy() & self.usable)
        self.usable[rows] = False
        examples = [
            f"{self.unit} {self.lines[row]}"
            + (f" ({self._shown(role, row)!r:.60})" if role else "")
            for row in rows[:_EXAMPLES].tolist()
        ]
        if examples:
            found = Complaint(len(rows), examples, fix)
            self.complaints.setdefault(reason, Complaint(0, [], fix)).add(found)

    def _shown(self, role: str, row: int) -> str:
        cell = self.frame[role][row : row + 1]
        return str((cell.to_physical() if cell.dtype.is_temporal() else cell)[0])


def is_textual(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration))


def trimmed(cells: pl.Series) -> pl.Series:
    texts = cells.cast(pl.String).str.strip_chars()
    is_empty = texts == ""
    return texts.set(is_empty, None) if is_empty.any() else texts


@dataclass(frozen=True)
class Opened:
    """One file or frame. A large one is never held as text all at once.

    Attributes:
        chunks: Goes through it from the start. Each chunk is a call, which any thread can make.
        details: How it is stored, for `inspect`.
    """

    name: str
    chunks: Callable[[], Iterator[Callable[[], Table]]]
    details: dict[str, str]
    notes: tuple[str, ...] = ()
