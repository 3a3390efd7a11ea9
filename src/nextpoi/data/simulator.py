"""A made-up city whose people have homes, workplaces and habits, and sometimes explore."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, model_validator

from nextpoi.data.arrays import Bools, Floats, Ints, starts_of
from nextpoi.data.clock import DAY, HOUR, MINUTE
from nextpoi.data.kernels import kernel
from nextpoi.data.log import Checkins, Log, Source
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.options import Options


class _Errand(NamedTuple):
    category: str
    share_of_places: float
    hour: float
    spread_hours: float
    weekday_weight: float
    weekend_weight: float
    curiosity: float  # how readily people try another place for it


_ERRANDS = (
    _Errand("Home (private)", 0.12, 21.0, 1.5, 2.0, 2.5, 0.0),
    _Errand("Office", 0.06, 9.0, 0.7, 3.0, 0.1, 0.0),
    _Errand("Station", 0.04, 8.0, 0.7, 1.2, 0.4, 0.3),
    _Errand("Coffee Shop", 0.14, 10.0, 1.8, 1.5, 1.2, 1.0),
    _Errand("Lunch Spot", 0.16, 12.5, 0.6, 1.8, 0.8, 2.0),
    _Errand("Gym", 0.04, 18.0, 1.0, 0.8, 0.6, 0.2),
    _Errand("Shop", 0.16, 16.5, 2.0, 0.8, 2.2, 1.5),
    _Errand("Park", 0.05, 14.0, 2.0, 0.2, 1.3, 1.0),
    _Errand("Restaurant", 0.15, 19.3, 1.0, 0.8, 1.6, 3.0),
    _Errand("Bar", 0.08, 21.5, 1.0, 0.4, 1.2, 1.5),
)
_KINDS = len(_ERRANDS)
_CATEGORIES, *_COLUMNS = zip(*_ERRANDS, strict=True)
_SHARE, _HOUR, _SPREAD, _WEEKDAY, _WEEKEND, _CURIOSITY = map(np.array, _COLUMNS)

_CENTRE_LAT, _CENTRE_LON, _ZONE, _OFFSET_MIN = 36.3, 139.4, "Asia/Tokyo", 540
_FIRST_MONDAY = 19_723 * DAY  # 2024-01-01
_DAYS = 364
_PLACES_PER_DISTRICT = 150
_KM_PER_DEGREE = 111.2


class _Size(Options):
    checkins: int = Field(ge=1, le=200_000_000)
    users: int = Field(ge=1)
    pois: int = Field(ge=1)
    seed: int = Field(ge=0)

    @model_validator(mode="after")
    def _enough_checkins(self) -> "_Size":
        if self.checkins < max(self.users, self.pois):
            raise ValueError("Every user and place needs a check-in; raise --checkins.")
        return self


def simulate(
    checkins: int = 30_000, users: int | None = None, pois: int | None = None, seed: int = 0
) -> Log:
    """A year of simulated check-ins, with exactly these numbers of rows, users and places.

    By default there is a user for every 100 check-ins and a place for every 25.
    """
    size = _Size(
        checkins=checkins,
        users=max(1, checkins // 100) if users is None else users,
        pois=max(1, checkins // 25) if pois is None else pois,
        seed=seed,
    )
    rng = np.random.default_rng(size.seed)
    places, district = _build_city(rng, size.pois)
    activity = rng.lognormal(0, 1.1, size.users)
    lengths = 1 + rng.multinomial(size.checkins - size.users, activity / activity.sum())
    starts = starts_of(lengths)
    time, errand = _plan_errands(rng, lengths)
    block_starts = starts_of(np.bincount(district * _KINDS + places.category.codes))
    appeal = np.concatenate(([0], np.cumsum(rng.lognormal(0, 1.3, size.pois))))
    poi, explored = _choose_places(rng, starts, errand, district, block_starts, appeal)
    _visit_every_place(rng, poi, explored, size.pois)
    sequence = np.empty(size.checkins, np.int64)
    sequence[np.argsort(time, kind="stable")] = np.arange(size.checkins)
    offset_min = np.full(size.checkins, _OFFSET_MIN, np.int16)
    return Log(
        users=Vocabulary(f"u{number}" for number in range(size.users)),
        places=places,
        zones=Vocabulary([_ZONE]),
        starts=starts,
        checkins=Checkins(poi, time, offset_min, np.zeros(size.checkins, np.int16)),
        sequence=sequence,
        source=Source("the simulated city", notes=("This data is simulated: no real people.",)),
    )


def _build_city(rng: np.random.Generator, pois: int) -> tuple[Places, Ints]:
    """Places sorted by district and then category, and the district of each."""
    districts = max(1, pois // _PLACES_PER_DISTRICT)
    size = rng.lognormal(0, 0.5, districts)
    block = np.sort(
        rng.choice(districts, pois, p=size / size.sum()) * _KINDS
        + rng.choice(_KINDS, pois, p=_SHARE)
    )
    district, category = np.divmod(block, _KINDS)
    # A spiral keeps districts evenly spaced, and those with close numbers equally far out.
    turn = np.arange(districts)
    centre_km = 1.2 * np.sqrt(turn) * np.exp(2.4j * turn)
    km = centre_km[district] + rng.normal(0, 0.45, pois) + 1j * rng.normal(0, 0.45, pois)
    names = (f"{_CATEGORIES[kind].split(' (')[0]} {n}" for n, kind in enumerate(category.tolist()))
    places = Places(
        ids=Vocabulary(f"p{number}" for number in range(pois)),
        lat=np.round(_CENTRE_LAT + km.imag / _KM_PER_DEGREE, 6),
        lon=np.round(_CENTRE_LON + km.real / _KM_PER_DEGREE / np.cos(np.radians(_CENTRE_LAT)), 6),
        category=Labels(category.astype(np.int32), Vocabulary(_CATEGORIES)),
        name=Labels(np.arange(pois, dtype=np.int32), Vocabulary(names)),
        region=Labels.missing(pois),
        marked_public=np.zeros(pois, bool),
    )
    return places, district


def _plan_errands(rng: np.random.Generator, lengths: Ints) -> tuple[Ints, Ints]:
    """When each user checks in and what for, in order. Check-ins bunch on a user's active days."""
    user = np.repeat(np.arange(len(lengths)), lengths)
    active_days = 1 + lengths * 2 // 5
    calendar = rng.integers(_DAYS, size=active_days.sum())
    day = calendar[starts_of(active_days)[user] + rng.integers(active_days[user])]
    errand = np.where(
        day % 7 < 5,
        rng.choice(_KINDS, len(day), p=_WEEKDAY / _WEEKDAY.sum()),
        rng.choice(_KINDS, len(day), p=_WEEKEND / _WEEKEND.sum()),
    )
    hour = rng.normal(_HOUR[errand], _SPREAD[errand]) + rng.normal(0, 0.5, len(lengths))[user]
    time = _FIRST_MONDAY + day * DAY + (hour * 60).astype(np.int64) * MINUTE - _OFFSET_MIN * MINUTE
    order = np.argsort(user * (_DAYS + 2) * DAY + (time - _FIRST_MONDAY + 24 * HOUR), kind="stable")
    return time[order], errand[order]


@kernel()
def _choose_places(
    rng: np.random.Generator,
    starts: Ints,
    errand: Ints,
    district: Ints,
    block_starts: Ints,
    appeal: Floats,
) -> tuple[Ints, Bools]:
    """Return to an earlier choice for the same errand, or explore less and less often."""
    poi, explored = np.empty(len(errand), np.int32), np.zeros(len(errand), np.bool_)
    earlier = np.empty((_KINDS, np.diff(starts).max()), np.int32)
    for user in range(len(starts) - 1):
        times_done = np.zeros(_KINDS, np.int64)
        haunts = district[rng.integers(0, len(district), 2)]
        here = haunts[0]
        for row in range(starts[user], starts[user + 1]):
            kind = errand[row]
            done = times_done[kind]
            if done and rng.random() >= _CURIOSITY[kind] / (_CURIOSITY[kind] + np.sqrt(done)):
                poi[row] = earlier[kind, min(done - 1, int(done * rng.random() ** 0.6))]
            else:
                whim = rng.random()
                if kind < len(haunts):
                    here = haunts[kind]
                elif whim < 0.3:
                    here = district[rng.integers(0, len(district))]
                elif whim < 0.6:
                    here = haunts[rng.integers(0, 2)]
                block = min(here * _KINDS + kind, len(block_starts) - 2)
                low, high = appeal[block_starts[block]], appeal[block_starts[block + 1]]
                drawn = np.searchsorted(appeal, low + (high - low) * rng.random(), side="right")
                poi[row], explored[row] = min(drawn, len(district)) - 1, kind >= len(haunts)
            earlier[kind, done] = poi[row]
            times_done[kind] += 1
            here = district[poi[row]]
    return poi, explored


def _visit_every_place(rng: np.random.Generator, poi: Ints, explored: Bools, pois: int) -> None:
    """Send a few explorers to the places that nobody chose, which lengthens the tail."""
    visited, first_row = np.unique(poi, return_index=True)
    unvisited = np.setdiff1d(np.arange(pois), visited)
    cost = rng.random(len(poi)) - explored
    cost[first_row] = np.inf
    poi[np.argpartition(cost, len(unvisited))[: len(unvisited)]] = unvisited
