"""`regions`."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, LogFiles, LogReading
from nextpoi.studies.region_results import percent

if TYPE_CHECKING:
    from nextpoi.studies.region_results import Behaviour, RegionAnalysis

_MOST_ROWS = 15


def regions(
    files: LogFiles,
    /,
    *,
    regions: int | None = None,
    as_json: AsJson = False,
    reading: LogReading | None = None,
) -> None:
    """Show a log's regions, how people move between them, and why.

    Example: nextpoi regions visits.csv --regions 6

    Args:
        regions: Cluster the places into this many. By default the log's own regions, or else 9.
    """
    found = nextpoi.regions((reading or LogReading()).read(files), regions)
    if as_json:
        display.print_json(found.to_dict())
    else:
        _show(found)


def _show(found: "RegionAnalysis") -> None:
    _section(
        f"{len(found.regions):,} regions",
        ["region", "around", "POIs", "check-ins", "frequent for users"],
        [
            [
                r.region,
                display.position(r.lat, r.lon),
                f"{r.pois:,}",
                f"{r.checkins:,}",
                f"{r.frequent_for:,}",
            ]
            for r in sorted(found.regions, key=lambda region: -region.checkins)
        ],
    )
    _section(f"{found.users:,} users and their regions", ["question", "answer"], found.answers())
    ranks = zip_longest(found.overall.by_distance_rank, found.overall.by_category_rank)
    _section(
        "Where crossings go, by the rank of the next region",
        ["rank", "by distance", "by popularity of the next category"],
        [[rank, *map(percent, shares)] for rank, shares in enumerate(ranks, 1)],
    )
    flows = [[flow.origin, flow.destination, f"{flow.moves:,}"] for flow in found.flows]
    _section("Flows", ["from", "to", "moves"], flows)
    _section(
        "By hour: check-ins in the frequent region, and the reasons for the others",
        ["hour", "check-ins", "in frequent", "need", "category", "POI", "other"],
        [[hour, *_stays(found)] for hour, found in enumerate(found.by_hour)],
        most=24,
    )
    _section(
        "By hour: crossings, where they go, and between frequent (F) and infrequent (I) regions",
        [
            "hour",
            "pairs",
            "cross",
            "2 nearest",
            "top region",
            "top 3",
            "F to I",
            "I to F",
            "I to I",
        ],
        [[hour, *_moves(found)] for hour, found in enumerate(found.by_hour)],
        most=24,
    )
    _section(
        "Categories, as shares of the check-ins in each kind of region",
        ["category", "frequent", "infrequent"],
        [
            [mix.category, percent(mix.frequent, 1), percent(mix.infrequent, 1)]
            for mix in found.category_mix
        ],
    )
    display.show_notes(found.notes)


def _stays(found: "Behaviour") -> list[str]:
    return [
        f"{found.checkins:,}",
        *map(percent, (found.in_frequent_region, *found.reasons.values())),
    ]


def _moves(found: "Behaviour") -> list[str]:
    to = found.to_two_nearest, found.to_most_popular, found.to_three_most_popular
    return [f"{found.pairs:,}", *map(percent, (found.crossing, *to, *found.kinds.values()))]


def _section(
    title: str, header: list[str], rows: Sequence[Sequence[object]], most: int = _MOST_ROWS
) -> None:
    if not rows:
        return
    cut = f" (the first {most} of {len(rows):,}; --json has all)" * (len(rows) > most)
    display.say(title + cut, "bold")
    display.show_table(header, rows[:most], range(1, len(header)))
