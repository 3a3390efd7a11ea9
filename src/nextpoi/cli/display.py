"""Results as terminal tables or JSON. Users' text is always shown as plain text."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextpoi.progress import plain

if TYPE_CHECKING:
    from nextpoi.evaluation.results import Evaluation, Result
    from nextpoi.recommender.answers import Answer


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


def sizes(counts: dict[str, Any]) -> str:
    return f"{counts['checkins']:,} check-ins, {counts['users']:,} users, {counts['pois']:,} POIs"


def show_evaluation(evaluation: "Evaluation") -> None:
    for stage, counts in evaluation.stages.items():
        say(f"{stage[0].upper()}{stage[1:]}: {sizes(counts)}")
    say(f"\n{evaluation.title}", "bold")
    results = evaluation.results
    header = ["model", "R@1", "R@5", "R@10", "NDCG@10", "MRR", "95% of MRR", "epochs", "seconds"]
    show_table(header, [_overall(result) for result in results], range(1, len(header)))
    first = results[0]
    say(f"{first.revisits.targets:,} revisits and {first.new_places.targets:,} new places", "bold")
    header = ["model", "revisit R@10", "revisit MRR", "new R@10", "new MRR", "unreachable"]
    show_table(header, [_by_kind(result) for result in results], range(1, len(header)))
    seeds = len(evaluation.seeds)
    spreads = (f"{r.model} {r.deviations['mrr']:.4f}" for r in results if r.deviations)
    show_notes(
        [
            f"Split {evaluation.fingerprint}. Changing the future changed no score, for "
            f"{evaluation.leak_checked_queries} sampled queries.",
            *[f"Means of {seeds} seeds. Deviation of MRR: {', '.join(spreads)}."] * (seeds > 1),
            *evaluation.notes,
            *(note for result in results for note in result.notes),
        ]
    )


def _overall(result: "Result") -> list[object]:
    return [
        result.model,
        *(f"{value:.3f}" for value in result.headline.values()),
        "{:.3f}-{:.3f}".format(*result.intervals["mrr"]),
        result.epochs or "",
        f"{result.train_seconds:.1f}",
    ]


def _by_kind(result: "Result") -> list[object]:
    cells = [
        f"{group.metrics[name]:.3f}" if group.targets else ""
        for group in (result.revisits, result.new_places)
        for name in ("recall@10", "mrr")
    ]
    return [result.model, *cells, f"{result.unreachable:,}"]


def show_answer(answer: "Answer") -> None:
    details = [key for key in ("name", "category") if any(getattr(r, key) for r in answer)]
    rows = [
        [rank, place.poi, *(getattr(place, key) or "" for key in details), f"{place.score:.3f}"]
        for rank, place in enumerate(answer, 1)
    ]
    if rows:
        show_table(["", "poi", *details, "score"], rows, [0, len(details) + 2])
    show_notes(answer.notes)
