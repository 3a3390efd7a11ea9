"""What the region analysis found. A share is None where there was nothing to count."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from nextpoi.data.arrays import Ints
from nextpoi.data.vocabulary import Vocabulary
from nextpoi.studies.region_tables import tables_of
from nextpoi.tables import Table, Tabular, frame_of

if TYPE_CHECKING:
    import polars as pl

Share = float | None


@dataclass(frozen=True)
class Region:
    """The position is the middle of its public places. It is `frequent_for` this many users."""

    region: str
    lat: float | None
    lon: float | None
    pois: int
    checkins: int
    frequent_for: int


@dataclass(frozen=True)
class Flow:
    """Consecutive check-ins on one day, from one region to another."""

    origin: str
    destination: str
    moves: int


@dataclass(frozen=True)
class Behaviour:
    """The answers, for a whole log or for one hour of the day.

    Attributes:
        in_frequent_region: The share of check-ins in their user's frequent region.
        reasons: For the others, the share of each reason.
        pairs: Consecutive check-ins on one local day. A pair's hour is that of its second.
        crossing: The share of pairs that cross regions. The rest is about those.
        by_distance_rank: The share that go to the nearest region, the second nearest, and so on.
        by_category_rank: Likewise, ranking regions by their check-ins in the next category.
        kinds: The share from the frequent region, to it, and between infrequent ones.
    """

    checkins: int
    in_frequent_region: Share
    reasons: dict[str, Share]
    pairs: int
    crossing: Share
    by_distance_rank: list[Share]
    by_category_rank: list[Share]
    kinds: dict[str, Share]

    @property
    def to_two_nearest(self) -> Share:
        return _first(self.by_distance_rank, 2)

    @property
    def to_most_popular(self) -> Share:
        return _first(self.by_category_rank, 1)

    @property
    def to_three_most_popular(self) -> Share:
        return _first(self.by_category_rank, 3)

    def to_dict(self) -> dict[str, Any]:
        sums = ("to_two_nearest", "to_most_popular", "to_three_most_popular")
        return asdict(self) | {name: getattr(self, name) for name in sums}


def _first(shares: list[Share], ranks: int) -> Share:
    known = [share for share in shares[:ranks] if share is not None]
    return sum(known) if known else None


@dataclass(frozen=True)
class CategoryMix:
    """A category's share of the check-ins in users' frequent regions, and in their others."""

    category: str
    frequent: Share
    infrequent: Share


@dataclass(frozen=True, repr=False)
class RegionAnalysis(Tabular):
    """A user's frequent region is the one with most of their check-ins.

    Attributes:
        frequent_share_per_user: As `overall.in_frequent_region`, but a mean over users.
        by_hour: For each local hour, from 0.
        public_places: The latitudes, longitudes and region numbers of a sample, for a map.
    """

    regions: list[Region]
    users: int
    regions_per_user: float
    frequent_share_per_user: float
    overall: Behaviour
    by_hour: list[Behaviour]
    category_mix: list[CategoryMix]
    flows: list[Flow]
    notes: list[str]
    source: str
    record: dict[str, str]
    public_places: tuple[list[float], list[float], list[int]]
    of_place: tuple[Vocabulary, Ints] = field(compare=False)

    def pois_frame(self) -> "pl.DataFrame":
        """Every place's region, to join to the log. Unlike the tables, it names private places."""
        (ids, numbers), names = self.of_place, [*(region.region for region in self.regions), None]
        return frame_of({"poi": [*ids], "region": [names[n] for n in numbers.tolist()]})

    def to_dict(self) -> dict[str, Any]:
        by_hour = [{"hour": hour, **found.to_dict()} for hour, found in enumerate(self.by_hour)]
        values = asdict(replace(self, public_places=None, of_place=None))  # type: ignore[arg-type]
        del values["public_places"], values["of_place"]
        return values | {"overall": self.overall.to_dict(), "by_hour": by_hour}

    def tables(self) -> list[Table]:
        return [table for table in tables_of(self) if table.rows]
