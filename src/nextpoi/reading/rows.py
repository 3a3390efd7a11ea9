"""Going through tables chunk by chunk, and keeping their usable rows as compact columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal

import polars as pl

from nextpoi.data.log import Source
from nextpoi.errors import DataError, SkippableRowsError
from nextpoi.reading.fields import SWAPPED
from nextpoi.reading.table import Complaint, Opened, Table
from nextpoi.threads import in_threads


@dataclass
class Account:
    """What reading has understood, assumed and set aside so far."""

    skip_bad_rows: bool
    columns: dict[str, list[str]] = field(default_factory=dict)
    details: dict[str, list[str]] = field(default_factory=dict)
    unused: dict[str, None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)
    zoneless_as: Literal["UTC", "local"] | None = None
    _kinds: dict[str, pl.Categorical] = field(default_factory=dict)

    def _coded(self, texts: pl.Series) -> pl.Series:
        """Four bytes a cell, with one numbering for a role in every chunk and file."""
        return texts.cast(
            self._kinds.setdefault(texts.name, pl.Categorical(pl.Categories.random()))
        )

    def record(self, **details: str) -> None:
        for key, value in details.items():
            self.details.setdefault(key, []).append(value)

    def gather(
        self, opened: Opened, values: Callable[[Table], dict[str, pl.Series]]
    ) -> pl.DataFrame:
        """The `values` of every row that nothing rejects. Others stop it, unless told to skip."""

        def work(chunk: Callable[[], Table]) -> tuple[pl.DataFrame, Table]:
            table = chunk()
            frame = pl.DataFrame(values(table))
            frame = pl.DataFrame(self._coded(c) if c.dtype == pl.String else c for c in frame)
            table.frame = table.frame.clear()
            return frame.filter(table.usable) if table.complaints else frame, table

        chunks, frames, columns = opened.chunks(), [], {}
        complaints: dict[str, Complaint] = {}
        # The first chunk goes alone, as it settles how the others are read.
        first = [work(chunk) for chunk in islice(chunks, 1)]
        for frame, table in chain(first, in_threads(work, chunks, pl.thread_pool_size())):
            frames.append(frame)
            columns, self.notes = table.columns, self.notes + table.notes
            self.unused |= dict.fromkeys(n for n in table.header if n and n not in columns.values())
            for reason, found in table.complaints.items():
                complaints.setdefault(reason, Complaint(0, [], found.fix)).add(found)
        for role, name in columns.items():
            self.columns.setdefault(role, []).append(name)
        self.notes += opened.notes
        self._settle(opened.name, complaints, sum(map(len, frames)))
        return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()

    def _settle(self, name: str, complaints: dict[str, Complaint], usable: int) -> None:
        bad = sum(found.rows for found in complaints.values())
        lines = [f"{reason}: {found}" for reason, found in complaints.items()]
        # If many rows are plainly swapped, so are the others, though it does not show.
        swapped = complaints[SWAPPED].rows if SWAPPED in complaints else 0
        can_skip = usable > 0 and swapped <= max(3, usable // 20)
        if bad and not (self.skip_bad_rows and can_skip):
            head = f"{name}: {bad:,} of {bad + usable:,} rows cannot be used."
            kind = SkippableRowsError if can_skip else DataError
            raise kind("\n".join([head, *(f"  {line}" for line in lines)]))
        self.notes += [f"Set aside from {name}, {line}" for line in lines]
        for reason, found in complaints.items():
            self.set_aside[reason] = self.set_aside.get(reason, 0) + found.rows

    def source(self, name: str) -> Source:
        columns, details = (
            {key: "; ".join(dict.fromkeys(values)) for key, values in found.items()}
            for found in (self.columns, self.details)
        )
        details |= {"unused_columns": ", ".join(self.unused)} if self.unused else {}
        notes = tuple(dict.fromkeys(self.notes))
        return Source(name, columns, notes, self.set_aside, self.zoneless_as, details)
