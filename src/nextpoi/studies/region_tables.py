"""The region analysis as tables."""

from itertools import zip_longest
from typing import TYPE_CHECKING

from nextpoi.tables import Table

if TYPE_CHECKING:
    from nextpoi.studies.region_results import RegionAnalysis


def _shares(*headings: str, spec: str = ".0%") -> dict[str, str]:
    return dict.fromkeys(headings, spec)


_REASONS = (
    "it has no such place",
    "the category is busier elsewhere",
    "the place is busier than any there",
    "another reason",
)

SHORT_REASONS = ("no such place", "busier category", "busier place", "other")


def _answers(found: "RegionAnalysis") -> dict[str, float | None]:
    overall = found.overall
    reasons = zip(_REASONS, overall.reasons.values(), strict=True)
    return {
        "A user's check-ins in their frequent region": found.frequent_share_per_user,
        **{f"Why outside it: {reason}": share for reason, share in reasons},
        "Consecutive same-day check-ins that cross regions": overall.crossing,
        "Of those, to one of the two nearest regions": overall.to_two_nearest,
        "To where the next category is most popular": overall.to_most_popular,
        "To the three where it is most popular": overall.to_three_most_popular,
        **{kind.replace("_", " ").capitalize(): share for kind, share in overall.kinds.items()},
    }


def tables_of(found: "RegionAnalysis") -> list[Table]:
    ranks = zip_longest(found.overall.by_distance_rank, found.overall.by_category_rank)
    return [
        Table(
            "answers",
            f"{found.users:,} users, with check-ins in {found.regions_per_user:.1f} regions each",
            {"question": ""} | _shares("share"),
            [*_answers(found).items()],
            "A user's frequent region is the one with most of their check-ins.",
        ),
        Table(
            "regions",
            "Regions",
            {
                "region": "",
                "lat": ".4f",
                "lon": ".4f",
                "POIs": ",",
                "check-ins": ",",
                "frequent for users": ",",
            },
            [
                [r.region, r.lat, r.lon, r.pois, r.checkins, r.frequent_for]
                for r in sorted(found.regions, key=lambda region: -region.checkins)
            ],
        ),
        Table(
            "ranks",
            "Where crossings go, by the rank of the next region",
            {"rank": "d"} | _shares("by distance", "by popularity of the next category"),
            [[rank, *shares] for rank, shares in enumerate(ranks, 1)],
        ),
        Table(
            "flows",
            "Flows",
            {"origin": "", "destination": "", "moves": ","},
            [[f.origin, f.destination, f.moves] for f in found.flows],
        ),
        Table(
            "stays",
            "By hour: check-ins in the frequent region, and the reasons for the others",
            {"hour": "d", "check-ins": ","} | _shares("in frequent", *SHORT_REASONS),
            [
                [hour, b.checkins, b.in_frequent_region, *b.reasons.values()]
                for hour, b in enumerate(found.by_hour)
            ],
        ),
        Table(
            "crossings",
            "By hour: crossings, where they go, and between frequent (F) and infrequent (I) ones",
            {"hour": "d", "pairs": ","}
            | _shares("cross", "2 nearest", "top region", "top 3", "F to I", "I to F", "I to I"),
            [
                [
                    hour,
                    b.pairs,
                    b.crossing,
                    b.to_two_nearest,
                    b.to_most_popular,
                    b.to_three_most_popular,
                    *b.kinds.values(),
                ]
                for hour, b in enumerate(found.by_hour)
            ],
        ),
        Table(
            "categories",
            "Categories, as shares of the check-ins in each kind of region",
            {"category": ""} | _shares("frequent", "infrequent", spec=".1%"),
            [[mix.category, mix.frequent, mix.infrequent] for mix in found.category_mix],
        ),
    ]
