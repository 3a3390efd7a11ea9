"""How people move between regions: the study with which the MCMG paper opens."""

from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints, changes, cross_counts
from nextpoi.data.clock import hour_of
from nextpoi.data.geometry import distances_km
from nextpoi.data.log import Log
from nextpoi.data.regions import MOST_REGIONS, Regions, shown_positions
from nextpoi.errors import DataError
from nextpoi.options import Options
from nextpoi.ranking.private import MIN_VISITORS, is_public
from nextpoi.studies.region_results import (
    Behaviour,
    CategoryMix,
    Flow,
    Region,
    RegionAnalysis,
    Share,
)

REASONS = ("unsatisfied_need", "unpopular_category", "unpopular_poi", "other")
KINDS = ("frequent_to_infrequent", "infrequent_to_frequent", "infrequent_to_infrequent")

_MOST_PLACES_SHOWN = 6000


class RegionOptions(Options):
    regions: int | None = Field(default=None, ge=1, le=MOST_REGIONS)


class _Verdicts(NamedTuple):
    """For each check-in, which answer it gives to each question, or UNKNOWN if it gives none."""

    is_frequent: Ints
    reason: Ints
    crosses: Ints
    distance_rank: Ints
    category_rank: Ints
    kind: Ints


def analyse_regions(log: Log, options: RegionOptions) -> RegionAnalysis:
    regions = _regions_of(log, options.regions)
    of_place, names = regions.of(log.places), regions.names(log.places)
    region = of_place[log.checkins.poi]
    is_placed = region != UNKNOWN
    visits = _counts(log.user[is_placed], region[is_placed], len(log.users), len(regions))
    frequent, is_active = _frequent_regions(visits), np.diff(visits.indptr) > 0
    verdicts = _verdicts(log, regions, of_place, frequent[log.user])

    hour = hour_of(log.checkins.local_time)
    by_hour = [_tally(hour, answers, 24, max(len(regions), 4)) for answers in verdicts]
    moves = np.flatnonzero(verdicts.crosses == 1)
    flows = _counts(region[moves - 1], region[moves], len(regions), len(regions)).tocoo()
    sizes = (
        np.bincount(codes + 1, minlength=len(regions) + 1)[1:].tolist()
        for codes in (of_place, region, frequent)
    )
    public = is_public(log, MIN_VISITORS)
    positions = shown_positions(log.places, of_place, public, len(regions))
    shown = np.flatnonzero(public & (of_place != UNKNOWN) & ~np.isnan(log.places.lat))
    shown = shown[:: 1 + len(shown) // _MOST_PLACES_SHOWN]
    at_home = np.bincount(log.user, verdicts.is_frequent == 1)[is_active]
    return RegionAnalysis(
        regions=[
            Region(name, *at, *size)
            for name, at, *size in zip(names, positions, *sizes, strict=True)
        ],
        users=int(is_active.sum()),
        regions_per_user=float(visits.nnz / is_active.sum()),
        frequent_share_per_user=float((at_home / visits.sum(axis=1)[is_active]).mean()),
        overall=_behaviour(_Verdicts(*(counts.sum(axis=0) for counts in by_hour)), len(regions)),
        by_hour=[
            _behaviour(_Verdicts(*counts), len(regions)) for counts in zip(*by_hour, strict=True)
        ],
        category_mix=_category_mix(log, verdicts.is_frequent),
        flows=[
            Flow(names[flows.row[i]], names[flows.col[i]], int(flows.data[i]))
            for i in np.argsort(-flows.data, kind="stable")
        ],
        notes=_notes(log, regions, options.regions, int((~is_placed).sum())),
        source=log.source.name,
        record={
            "regions": "the log's own" if regions.given else f"{len(regions)} clusters",
            "fingerprint": log.digest[:16],
        },
        of_place=(log.places.ids, of_place),
        public_places=(
            log.places.lat[shown].tolist(),
            log.places.lon[shown].tolist(),
            of_place[shown].tolist(),
        ),
    )


def _regions_of(log: Log, count: int | None) -> Regions:
    regions = Regions.fit(log.places, count)
    if not len(regions):
        raise DataError(
            f"Regions need coordinates, and {log.source.name} has none. Pass --column lat=NAME "
            "--column lon=NAME, or --pois FILE, or use regions of your own with --column "
            "region=NAME and no --regions."
        )
    if len(regions) > MOST_REGIONS:
        raise DataError(
            f"{log.source.name} names {len(regions):,} regions, and the limit is {MOST_REGIONS:,}. "
            "Choose a coarser --column region=NAME, or cluster the places with --regions N."
        )
    return regions


def _counts(rows: Ints, columns: Ints, height: int, width: int) -> csr_array:
    return csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=(height, width))


def _frequent_regions(visits: csr_array) -> Ints:
    """A tie goes to the region that is busier overall."""
    entries, frequent = visits.tocoo(), np.full(visits.shape[0], UNKNOWN)
    order = np.lexsort((-visits.sum(axis=0)[entries.col], -entries.data, entries.row))
    best = order[changes(entries.row[order])]
    frequent[entries.row[best]] = entries.col[best]
    return frequent


def _verdicts(log: Log, regions: Regions, of_place: Ints, frequent: Ints) -> _Verdicts:
    poi, category, counts = log.checkins.poi, log.places.category.codes, log.poi_counts()
    # By category and region. The last row and column take what is UNKNOWN.
    popularity = np.zeros((len(log.places.category.vocabulary) + 1, len(regions) + 1), np.int32)
    best_poi = popularity.copy()
    np.add.at(popularity, (category, of_place), counts)
    np.maximum.at(best_poi, (category, of_place), counts)

    region, category = of_place[poi], category[poi]
    before, is_placed, is_frequent = np.roll(region, 1), region != UNKNOWN, region == frequent
    at_home, here = popularity[category, frequent], popularity[category, region]
    applies = [at_home == 0, at_home < here, best_poi[category, frequent] < counts[poi]]
    is_pair = ~log.opens_day() & is_placed & (before != UNKNOWN)
    crosses = is_pair & (before != region)

    km = distances_km(regions.centres, regions.centres)
    np.fill_diagonal(km, np.inf)
    distance_rank = np.where(np.isnan(km), UNKNOWN, _ranks(np.nan_to_num(km, nan=np.inf)))

    def where(counted: Bools, answers: Ints | Bools) -> Ints:
        return np.where(counted, answers, UNKNOWN).astype(np.int16)

    return _Verdicts(
        is_frequent=where(is_placed, is_frequent),
        reason=where(
            is_placed & ~is_frequent & (category != UNKNOWN), np.select(applies, range(3), 3)
        ),
        crosses=where(is_pair, crosses),
        distance_rank=where(crosses, distance_rank[before, region]),
        category_rank=where(
            crosses & (category != UNKNOWN), _ranks(-popularity[:, :-1])[category, region]
        ),
        kind=where(crosses, np.select([before == frequent, is_frequent], range(2), 2)),
    )


def _ranks(values: Floats | Ints) -> Ints:
    """How many in the same row are smaller, so that equals share the better rank."""
    return np.array([np.sort(row).searchsorted(row) for row in values])


def _tally(group: Ints, answers: Ints, groups: int, width: int) -> Ints:
    given = (answers != UNKNOWN) & (group != UNKNOWN)
    return cross_counts(group[given], answers[given], groups, width)


def _shares(counts: Ints) -> list[Share]:
    return (counts / counts.sum()).tolist() if counts.any() else [None] * len(counts)


def _behaviour(counts: _Verdicts, regions: int) -> Behaviour:
    return Behaviour(
        checkins=int(counts.is_frequent.sum()),
        in_frequent_region=_shares(counts.is_frequent)[1],
        reasons=dict(zip(REASONS, _shares(counts.reason[: len(REASONS)]), strict=True)),
        pairs=int(counts.crosses.sum()),
        crossing=_shares(counts.crosses)[1],
        by_distance_rank=_shares(counts.distance_rank[: regions - 1]),
        by_category_rank=_shares(counts.category_rank[:regions]),
        kinds=dict(zip(KINDS, _shares(counts.kind[: len(KINDS)]), strict=True)),
    )


def _category_mix(log: Log, is_frequent: Ints) -> list[CategoryMix]:
    """The commonest category first."""
    names = log.places.category.vocabulary
    counts = _tally(log.places.category.codes[log.checkins.poi], is_frequent, len(names), 2)
    infrequent, frequent = map(_shares, counts.T)
    order = np.argsort(-counts.sum(axis=1), kind="stable").tolist()
    return [CategoryMix(names[code], frequent[code], infrequent[code]) for code in order]


def _notes(log: Log, regions: Regions, asked: int | None, unplaced: int) -> list[str]:
    origin = "the log's own" if regions.given else "k-means clusters of the places' positions"
    notes = [*log.source.notes, f"Regions are {origin}."]
    if not (regions.given or asked):
        notes.append("For regions of your own, pass --column region=NAME.")
    if regions.given and (
        joined := ((log.places.region.codes == UNKNOWN) & ~np.isnan(log.places.lat)).sum()
    ):
        notes.append(f"{joined:,} places have no region, and joined the nearest.")
    if asked and len(regions) < asked:
        notes.append(f"The places' positions make only {len(regions):,} of the {asked:,} regions.")
    if unplaced:
        notes.append(f"Left out {unplaced:,} check-ins with neither a position nor a region.")
    if not log.places.has_categories:
        notes.append("The log has no categories, so the questions about them have no answer.")
    if not log.places.has_coordinates:
        notes.append("The log has no coordinates, so regions cannot be ranked by distance.")
    return notes
