"""Results as terminal tables or JSON. Users' text is always shown as plain text."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextpoi.progress import plain

if TYPE_CHECKING:
    from nextpoi.evaluation.metrics import Scores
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
    if first.cross_region.targets:
        same, cross = first.same_region.targets, first.cross_region.targets
        say(
            f"{same:,} same-region and {cross:,} cross-region queries, by the default regions",
            "bold",
        )
        header = ["model", "same R@10", "same MRR", "cross R@10", "cross MRR"]
        rows = [[r.model, *_cells(r.same_region, r.cross_region)] for r in results]
        show_table(header, rows, range(1, len(header)))
    _show_sides(results)
    for result in results:
        show_channel_weights(result.model, result.channel_weights)
    seeds = len(evaluation.seeds)
    spreads = (f"{r.model} {r.deviations['mrr']:.4f}" for r in results if r.deviations)
    show_notes(
        [
            f"Split {evaluation.fingerprint}. Changing the future changed no score, for "
            f"{evaluation.leak_checked_queries} sampled queries.",
            *[f"Means of {seeds} seeds. Deviation of MRR: {', '.join(spreads)}."] * (seeds > 1),
            *(
                f"Calibration error of {r.model}: {r.calibration['error@1']:.3f} for its first "
                f"place, {r.calibration['error@10']:.3f} over its first ten."
                for r in results
                if r.calibration
            ),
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


def _cells(*groups: "Scores") -> list[str]:
    return [
        f"{group.metrics[name]:.3f}" if group.targets else ""
        for group in groups
        for name in ("recall@10", "mrr")
    ]


def _by_kind(result: "Result") -> list[object]:
    return [result.model, *_cells(result.revisits, result.new_places), f"{result.unreachable:,}"]


def _show_sides(results: list["Result"]) -> None:
    rows = [
        [
            result.model,
            side,
            f"{scores.targets:,}",
            *(f"{scores.metrics[m]:.3f}" for m in ("recall@1", "recall@5", "mrr")),
        ]
        for result in results
        for side, scores in result.sides.items()
        if scores.targets
    ]
    if rows:
        say("Side predictions", "bold")
        show_table(["model", "next", "targets", "R@1", "R@5", "MRR"], rows, range(2, 6))


def show_channel_weights(model: str, weights: dict[str, dict[str, float]]) -> None:
    if weights:
        say(f"Channel weights of {model}", "bold")
        channels = list(next(iter(weights.values())))
        rows = [[group, *(f"{w:.3f}" for w in own.values())] for group, own in weights.items()]
        show_table(["days", *channels], rows, range(1, len(channels) + 1))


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
