"""Clock readings to exact instants and local times."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import tzfpy

from nextpoi.data.arrays import Bools, Ints, changes, starts_of
from nextpoi.data.clock import DAY, HOUR, MINUTE, fixed_zone, offset_min_at
from nextpoi.data.log import Log
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.reading.fields import to_labels
from nextpoi.reading.times import utc_offsets


def zones_at(positions: list[tuple[float, float]]) -> list[str | None]:
    return [None if np.isnan(lat) else tzfpy.get_tz(lon, lat) or None for lat, lon in positions]


def place_zones(places: Places, timezone: str | None, known: Log | None) -> tuple[Labels, str]:
    """Each place's zone, and words for where the zones came from.

    `known` is a model's log, when what is being read is a request to that model.
    """
    if timezone is not None:
        return Labels(np.zeros(len(places), np.int32), Vocabulary([timezone])), timezone
    names = zones_at(list(zip(places.lat.tolist(), places.lon.tolist(), strict=True)))
    if known is not None:
        numbers = known.places.ids.numbers(places.ids).tolist()
        names = [
            known.zones[known.poi_zone[number]] if number >= 0 else name or known.commonest_zone
            for number, name in zip(numbers, names, strict=True)
        ]
    column = pl.Series(names, dtype=pl.String)
    if column.null_count() == len(column):
        origin = "UTC, for want of an offset, --timezone or coordinates"
        return to_labels(column.fill_null("UTC")), origin
    zones = to_labels(column.fill_null(column.drop_nulls().mode().min()))
    found = zones.vocabulary[0] if len(zones.vocabulary) == 1 else f"{len(zones.vocabulary)} zones"
    return zones, f"{found}, from where the places are"


def locate_in_time(stamps: pl.DataFrame, zone: Labels, user: Ints) -> tuple[Ints, Ints, Labels]:
    """Each row's instant, offset in minutes and zone. The rows' own offsets come first."""
    clock, absolute = stamps["clock"].to_numpy(), stamps["absolute"].to_numpy()
    has_offset = stamps["offset"].is_not_null().to_numpy()
    own_offset = stamps["offset"].fill_null(0).to_numpy()
    time = clock - ~absolute * own_offset.astype(np.int64) * MINUTE
    needs_zone = ~absolute & ~has_offset
    offset = np.empty(len(time), np.int16)
    for name, rows in _by_zone(zone):
        local = rows[needs_zone[rows]]
        if len(local):
            time[local] = _instants(clock[local], name, user[local])
        offset[rows] = _offsets(time[rows], name)

    # A zone is kept only where it explains the row's own offset; it then knows the seasons too.
    differs = has_offset & (offset != own_offset)
    offset[differs] = own_offset[differs]
    minutes, which = np.unique(offset[differs], return_inverse=True)
    fixed = [fixed_zone(value) for value in minutes.tolist()]
    names, codes = zone.vocabulary.extended(fixed), zone.codes.astype(np.int16)
    codes[differs] = names.numbers(fixed)[which]
    return time, offset, Labels(codes, names)


def instant_in(zone: str, clock: int) -> int:
    return int(_instants(np.array([clock]), zone, user=np.zeros(1, np.int32))[0])


def _by_zone(zone: Labels) -> Iterator[tuple[str, Ints]]:
    order = np.argsort(zone.codes.astype(np.int16), kind="stable")
    starts = starts_of(np.bincount(zone.codes, minlength=len(zone.vocabulary)))
    return zip(zone.vocabulary, np.split(order, starts[1:-1]), strict=True)


def _offsets(time: Ints, zone: str) -> Ints | int:
    if zone.startswith(("+", "-")):
        return offset_min_at(0, zone)
    instants = pl.Series(time).cast(pl.Datetime("us", "UTC"))
    return utc_offsets(instants.dt.convert_time_zone(zone)).to_numpy()


def _instants(clock: Ints, zone: str, user: Ints) -> Ints:
    """Clock changes neither drop nor reorder anything."""
    before, after = (np.int64(MINUTE) * _offsets(clock + shift, zone) for shift in (-DAY, DAY))
    early, late = clock - before, clock - after
    if np.array_equal(early, late):
        return early
    early_holds = np.int64(MINUTE) * _offsets(early, zone) == before
    late_holds = np.int64(MINUTE) * _offsets(late, zone) == after
    time = np.where(early_holds, early, late)
    skipped = ~early_holds & ~late_holds
    time[skipped] = (early - clock % HOUR)[skipped]  # the moment at which the clocks jumped
    second_pass = _on_second_pass(clock, user, early_holds & late_holds & (early != late))
    time[second_pass] = late[second_pass]
    return time


def _on_second_pass(clock: Ints, user: Ints, repeated: Bools) -> Ints:
    """In the hour that comes twice, the rows after which a user's clock is seen to go back."""
    if repeated.sum() < 2:
        return np.empty(0, np.int64)
    rows = np.argsort(user, kind="stable")
    steps = np.sign(np.diff(clock[rows]))[np.diff(user[rows]) == 0]
    rows = rows[::-1] if steps.sum() < 0 else rows  # a file may list the newest first
    rows = rows[repeated[rows]]
    opens_night = changes(user[rows], (clock[rows] + 12 * HOUR) // DAY)
    steps_back = np.cumsum(np.diff(clock[rows], prepend=0) < 0)
    return rows[steps_back > steps_back[opens_night][np.cumsum(opens_night) - 1]]
