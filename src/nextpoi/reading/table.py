"""A table's columns by role, and the account of its rows that cannot be used."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from nextpoi.data.arrays import Bools, Ints
from nextpoi.errors import DataError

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


@dataclass
class Table:
    """`frame` has a column for each role found, still as the source typed it.

    Attributes:
        columns: The source's own name for each role.
        lines: Where each row is in the source, counted from 1, in `unit`s.
    """

    name: str
    frame: pl.DataFrame
    columns: dict[str, str]
    lines: Ints
    unit: str = "row"
    notes: list[str] = field(default_factory=list)
    zoneless_as: Literal["UTC", "local"] | None = None
    set_aside: dict[str, int] = field(default_factory=dict)
    _complaints: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._usable = np.ones(len(self.frame), bool)

    def text(self, role: str) -> pl.Series:
        """A role's cells as trimmed text, with null for the empty ones and for an absent role."""
        if role not in self.frame.columns:
            return pl.repeat(None, len(self.frame), dtype=pl.String, eager=True).alias(role)
        cells = self.frame[role]
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
            raise DataError(
                f"{self.name}: column {self.columns[role]!r} holds {cells.dtype}, not text or "
                f"numbers. Convert it, or choose another with --column {role}=NAME."
            )
        if cells.dtype.is_float() or cells.dtype.is_decimal():
            cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
            return cells.cast(pl.String).str.replace(r"\.0+$", "")
        return cells.cast(pl.String).str.strip_chars().replace("", None)

    def reject(self, bad: pl.Series, reason: str, role: str | None = None, fix: str = "") -> None:
        """Mark rows as unusable. A row is counted under the first reason that applies."""
        rows = np.flatnonzero(bad.fill_null(False).to_numpy() & self._usable)
        if not len(rows):
            return
        self._usable[rows] = False
        self.set_aside[reason] = self.set_aside.get(reason, 0) + len(rows)
        examples = ", ".join(
            f"{self.unit} {self.lines[row]}"
            + (f" ({str(self.frame[role][row])!r:.60})" if role else "")
            for row in rows[:_EXAMPLES].tolist()
        )
        more = f" and {len(rows) - _EXAMPLES:,} more" if len(rows) > _EXAMPLES else ""
        self._complaints.append(f"{reason}: {examples}{more}. {fix}".strip())

    def usable_rows(self, skip_bad_rows: bool) -> Bools:
        """The rows that nothing rejected. The others stop the reading, unless told to skip."""
        bad = sum(self.set_aside.values())
        if bad and not (skip_bad_rows and self._usable.any()):
            head = f"{self.name}: {bad:,} of {len(self.frame):,} rows cannot be used."
            fix = ["Correct them, or pass --skip-bad-rows."] if self._usable.any() else []
            raise DataError("\n".join([head, *(f"  {line}" for line in self._complaints), *fix]))
        self.notes += [f"Set aside from {self.name}, {line}" for line in self._complaints]
        return self._usable
