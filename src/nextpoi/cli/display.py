"""Results as terminal tables or JSON. Users' text is always shown as plain text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextpoi import tables
from nextpoi.progress import plain

if TYPE_CHECKING:
    from nextpoi.evaluation.results import Evaluation
    from nextpoi.recommender.answers import Answer

_MOST_ROWS = 30


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def say(line: str, style: str = "") -> None:
    Console().print(plain(line, style), soft_wrap=True)


def show_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        say(note, "dim")


def show_table(
    header: Sequence[str] | None, rows: Sequence[Sequence[object]], numbers: Iterable[int] = ()
) -> None:
    """`numbers` are the columns to align to the right. No cell is ever cut short."""
    right = set(numbers)
    columns = (
        Column(name, justify="right" if i in right else "left", overflow="fold")
        for i, name in enumerate(header or [""] * len(rows[0]))
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_header=bool(header), collapse_padding=True)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def show_evaluation(evaluation: "Evaluation") -> None:
    for stage, counts in evaluation.stages.items():
        say(f"{stage[0].upper()}{stage[1:]}: {tables.worded_sizes(counts)}")
    say("")
    show_tables(evaluation.tables())
    show_notes(evaluation.all_notes())


def show_result(result: tables.Tabular) -> None:
    show_tables(result.tables(), result.notes)
    show_notes(result.notes)


def show_tables(found: Iterable[tables.Table], said_later: Sequence[str] = ()) -> None:
    for table in (table for table in found if table.rows):
        cut = f" (the first {_MOST_ROWS} of {len(table.rows):,}; --tables and --json have all)"
        say(table.title + cut * (len(table.rows) > _MOST_ROWS), "bold")
        numbers = (i for i, spec in enumerate(table.columns.values()) if spec)
        show_table([*table.columns], replace(table, rows=table.rows[:_MOST_ROWS]).texts(), numbers)
        if table.note and table.note not in said_later:
            say(table.note + "\n", "dim")


def position(lat: float | None, lon: float | None) -> str:
    return "" if lat is None else f"{lat:.4f},{lon:.4f}"


def show_answer(answer: "Answer") -> None:
    details = [key for key in ("name", "category") if any(getattr(r, key) for r in answer)]
    why = ["why"] * any(place.explanation for place in answer)
    decimals = 5 if any(0 < place.score < 0.005 for place in answer) else 3
    rows = [
        [
            rank,
            place.poi,
            *(getattr(place, key) or "" for key in details),
            f"{place.score:.{decimals}f}",
            *[place.explanation] * len(why),
        ]
        for rank, place in enumerate(answer, 1)
    ]
    if rows:
        show_table(["", "poi", *details, "score", *why], rows, [0, len(details) + 2])
    if answer.next_category:
        rows = [[likely.category, f"{likely.probability:.3f}"] for likely in answer.next_category]
        show_table(["next category", "probability"], rows, [1])
    if answer.next_region:
        rows = [
            [r.region, position(r.lat, r.lon), f"{r.probability:.3f}"] for r in answer.next_region
        ]
        show_table(["next region", "around", "probability"], rows, [2])
    show_notes(answer.notes)
