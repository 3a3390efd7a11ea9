"""An evaluation as tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from nextpoi.evaluation.metrics import HEADINGS, HEADLINE, Scores
from nextpoi.tables import Table

if TYPE_CHECKING:
    from nextpoi.evaluation.results import Evaluation, Result

METRIC_COLUMNS = {HEADINGS[metric]: ".3f" for metric in HEADLINE}


def tables_of(evaluation: "Evaluation") -> Iterator[Table]:
    results, first = evaluation.results, evaluation.results[0]
    yield _leaderboard(evaluation)
    if len(evaluation.seeds) > 1:
        rows = [[r.model, *(r.deviations[m] for m in HEADLINE)] for r in results]
        title = f"Standard deviations over {len(evaluation.seeds)} seeds"
        yield Table("deviations", title, {"model": ""} | dict.fromkeys(METRIC_COLUMNS, ".4f"), rows)
    yield _significance(results)
    yield Table(
        "revisits",
        f"{first.revisits.targets:,} revisits and {first.new_places.targets:,} new places",
        _pair_columns("revisit", "new") | {"unreachable": ","},
        [[r.model, *_cells(r.revisits, r.new_places), r.unreachable] for r in results],
    )
    if first.cross_region.targets:
        same, cross = first.same_region.targets, first.cross_region.targets
        yield Table(
            "regions",
            f"{same:,} same-region and {cross:,} cross-region queries, by the default regions",
            _pair_columns("same", "cross"),
            [[r.model, *_cells(r.same_region, r.cross_region)] for r in results],
        )
    yield Table(
        "sides",
        "Side predictions",
        {"model": "", "next": "", "targets": ",", "R@1": ".3f", "R@5": ".3f", "MRR": ".3f"},
        [
            [
                r.model,
                side,
                scores.targets,
                *(scores.metrics[m] for m in ("recall@1", "recall@5", "mrr")),
            ]
            for r in results
            for side, scores in r.sides.items()
            if scores.targets
        ],
    )
    yield channel_weights({result.model: result.channel_weights for result in results})
    yield Table(
        "calibration",
        "Calibration error",
        {"model": "", "first place": ".3f", "first ten": ".3f"},
        [
            [r.model, r.calibration["error@1"], r.calibration["error@10"]]
            for r in results
            if r.calibration
        ],
    )
    yield failures(evaluation.failures)


def failures(why: dict[str, str]) -> Table:
    return Table("failures", "Failed", {"model": "", "why": ""}, [*why.items()])


def _leaderboard(evaluation: "Evaluation") -> Table:
    columns = {"model": "", **METRIC_COLUMNS, "95% of MRR": "s", "epochs": "d", "seconds": ".1f"}
    rows = [
        [
            r.model,
            *r.headline.values(),
            "{:.3f}-{:.3f}".format(*r.intervals["mrr"]),
            r.epochs or None,
            r.train_seconds,
        ]
        for r in evaluation.results
    ]
    return Table("leaderboard", evaluation.title, columns, rows)


def _significance(results: list["Result"]) -> Table:
    columns = {"model": "", "against": "", "difference": "+.3f", "95% interval": "s"}
    rows = [
        [
            r.model,
            c.rival,
            c.difference,
            "{:.3f} to {:.3f}".format(*c.interval),
            c.p_t_test,
            c.p_bootstrap,
        ]
        for r in results
        if (c := r.comparisons.get("ndcg@10"))
    ]
    note = (
        "Paired over users. The p-values have Holm's correction, and the interval has none. If "
        "they disagree, go by the larger p: a few users may have most of the targets."
    )
    return Table(
        "significance",
        "Differences in NDCG@10",
        columns | {"p, t-test": ".2g", "p, bootstrap": ".2g"},
        rows,
        note,
    )


def channel_weights(by_model: dict[str, dict[str, dict[str, float]]]) -> Table:
    channels = ("location", "region", "category")
    rows = [
        [model, group, *map(own.get, channels)]
        for model, weights in by_model.items()
        for group, own in weights.items()
    ]
    return Table(
        "channels",
        "Channel weights",
        {"model": "", "days": ""} | dict.fromkeys(channels, ".3f"),
        rows,
    )


def _pair_columns(*groups: str) -> dict[str, str]:
    return {"model": ""} | {
        f"{group} {name}": ".3f" for group in groups for name in ("R@10", "MRR")
    }


def _cells(*groups: Scores) -> list[float | None]:
    return [group.metrics.get(name) for group in groups for name in ("recall@10", "mrr")]
