"""Charts of an evaluation or a study."""

from collections.abc import Iterator

import numpy as np

from nextpoi.evaluation.results import Evaluation, Result
from nextpoi.reports.charts import (
    COLOURS,
    MUTED,
    Chart,
    axis,
    bars,
    columns_of,
    label,
    labels,
    of_table,
    rows_layout,
)
from nextpoi.studies.sparsity import GROUPS
from nextpoi.studies.study import Study
from nextpoi.tables import Table

_MOST_CURVES_SHOWN = 8


def _colour(result: Result) -> str:
    return MUTED if result.model == "frequent" else COLOURS[4 if "INVALID" in result.model else 0]


def _ranked(evaluation: Evaluation) -> list[Result]:
    return sorted(evaluation.results, key=lambda result: -result.metrics["ndcg@10"])


def leaderboard(evaluation: Evaluation) -> Chart:
    results = _ranked(evaluation)
    names, values = [r.model for r in results], [r.metrics["ndcg@10"] for r in results]
    low, high = (
        [abs(r.intervals["ndcg@10"][i] - r.metrics["ndcg@10"]) for r in results] for i in (0, 1)
    )
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": values,
        "y": [*range(len(results))],
        "hovertext": labels(names),
        "hoverinfo": "text+x",
        "marker": {"size": 10, "color": [*map(_colour, results)]},
        "error_x": {"array": high, "arrayminus": low, "color": MUTED, "thickness": 1.5, "width": 0},
    }
    layout = rows_layout(names, axis("NDCG@10", hoverformat=".3f"), 34)
    layout["yaxis"]["showgrid"] = True
    return Chart(
        "Leaderboard",
        [trace],
        layout,
        "With 95% intervals over users. Grey is the yardstick.",
    )


def evaluation_charts(evaluation: Evaluation) -> Iterator[Chart]:
    results = _ranked(evaluation)
    yield leaderboard(evaluation)
    series = {
        "revisits": [r.revisits.metrics.get("recall@10") for r in results],
        "new places": [r.new_places.metrics.get("recall@10") for r in results],
    }
    note = f"{results[0].revisits.targets / evaluation.targets:.0%} of the targets are revisits."
    yield bars(
        "Revisits against new places",
        [r.model for r in results],
        series,
        axis("Recall@10", hoverformat=".3f"),
        note,
    )
    yield _against_time(results)
    if curves := [r for r in results if r.curves[0] and r.curves[0][0].validation_ndcg is not None]:
        traces = [
            {
                "type": "scatter",
                "mode": "lines" if len(r.curves[0]) > 1 else "markers",
                "name": label(r.model),
                "x": [*range(1, len(r.curves[0]) + 1)],
                "y": [epoch.validation_ndcg for epoch in r.curves[0]],
                "visible": True if rank < _MOST_CURVES_SHOWN else "legendonly",
            }
            for rank, r in enumerate(curves)
        ]
        layout = {
            "xaxis": axis("epoch"),
            "yaxis": axis("validation NDCG@10", hoverformat=".3f"),
            "showlegend": True,
            "height": 420,
        }
        yield Chart(
            "Learning curves", traces, layout, "Of the first seed. Click a name to show or hide it."
        )


def _against_time(results: list[Result]) -> Chart:
    seconds = [max(r.train_seconds, 0.1) for r in results]
    points = np.stack((np.log(seconds), [r.metrics["ndcg@10"] for r in results]), axis=1)
    points /= np.maximum(np.ptp(points, axis=0), 1e-9)
    named = np.zeros(len(results), bool)
    for rank, point in enumerate(points):  # a name gives way to that of a better model close by
        named[rank] = not (np.abs(points[named] - point) < (0.2, 0.06)).all(axis=1).any()
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": seconds,
        "y": [r.metrics["ndcg@10"] for r in results],
        "text": [label(r.model) * shown for r, shown in zip(results, named.tolist(), strict=True)],
        "hovertext": labels(r.model for r in results),
        "hoverinfo": "text+x+y",
        "textposition": "top center",
        "cliponaxis": False,
        "marker": {
            "size": 10,
            "color": [*map(_colour, results)],
            "opacity": [1 if n else 0.45 for n in named],
        },
    }
    x = axis("training seconds", type="log", dtick=1, hoverformat=".1f")
    layout = {
        "xaxis": x,
        "yaxis": axis("NDCG@10", hoverformat=".3f"),
        "showlegend": False,
        "height": 420,
    }
    return Chart(
        "Accuracy against training time",
        [trace],
        layout,
        "At least 0.1 s. The first to need PyTorch, or a graph, also pays for that.",
    )


def study_charts(study: Study) -> Iterator[Chart]:
    if study.kind == "leak":
        yield leaderboard(study.evaluation)._replace(
            title="With and without the mask", note="Red is masked, and invalid.", wide=True
        )
    elif not study.findings:
        yield from evaluation_charts(study.evaluation)
    for table in study.findings:
        values = columns_of(table)
        if study.kind == "sweep":
            yield of_table(
                f"By {next(iter(values))}",
                table,
                ("R@10", "R@5", "NDCG@10", "MRR"),
                axis(hoverformat=".3f"),
            )
        elif study.kind == "sparsity":
            yield _sparsity(table)
        elif study.kind == "efficiency":
            for cost in ("parameters", "epoch, s", "latency, ms", "peak memory, MB"):
                yield bars(
                    cost.capitalize().replace("mb", "MB"),
                    values["model"],
                    {cost: values[cost]},
                    axis(),
                )


def _sparsity(table: Table) -> Chart:
    values = columns_of(table)
    ndcg = dict(
        zip(zip(values["model"], values["group"], strict=True), values["NDCG@10"], strict=True)
    )
    models = [*dict.fromkeys(values["model"])]
    series = {group: [ndcg.get((model, group)) for model in models] for group in GROUPS}
    return bars(table.title, models, series, axis("NDCG@10", hoverformat=".3f"))
