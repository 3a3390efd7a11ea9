"""Clock readings to exact instants and local times."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import isnan

import numpy as np
import polars as pl
import tzfpy

from nextpoi.data.arrays import Ints, blocks, changes, stable_order, starts_of
from nextpoi.data.clock import DAY, HOUR, MINUTE, fixed_zone, offset_min_at
from nextpoi.data.log import Log
from nextpoi.data.places import Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.errors import DataError
from nextpoi.reading.fields import to_labels
from nextpoi.reading.times import utc_offsets


def zones_at(lats: list[float], lons: list[float]) -> list[str | None]:
    return [
        None if isnan(lat) else tzfpy.get_tz(lon, lat) or None
        for lat, lon in zip(lats, lons, strict=True)
    ]


def place_zones(places: Places, timezone: str | None, known: Log | None) -> tuple[Labels, str]:
    """Each place's zone, and words for where the zones came from.

    `known` is a model's log, when what is being read is a request to that model.
    """
    if timezone is not None:
        return Labels(np.zeros(len(places), np.int32), Vocabulary([timezone])), timezone
    names = zones_at(places.lat.tolist(), places.lon.tolist())
    if known is not None:
        numbers = known.places.ids.numbers(places.ids).tolist()
        names = [
            known.zones[known.poi_zone[number]] if number >= 0 else name or known.commonest_zone
            for number, name in zip(numbers, names, strict=True)
        ]
    counts = Counter(filter(None, names))
    if not counts:
        return Labels.of(
            ["UTC"] * len(names)
        ), "UTC, for want of an offset, --timezone or coordinates"
    commonest = min(counts, key=lambda name: (-counts[name], name))
    zones = Labels.of(name or commonest for name in names)
    found = zones.vocabulary[0] if len(zones.vocabulary) == 1 else f"{len(zones.vocabulary)} zones"
    return zones, f"{found}, from where the places are"


def locate_in_time(
    source: str, clock: Ints, stamps: pl.DataFrame, of_places: Labels, poi: Ints, user: Ints
) -> tuple[Ints, Ints, Labels]:
    """Each row's instant, offset in minutes and zone. What the rows themselves say comes first.

    The instants take the place of `clock`.
    """
    zone = Labels(of_places.codes.astype(np.int16)[poi], of_places.vocabulary)
    if "zone" in stamps:
        named = stamps["zone"].is_not_null()
        zone = zone.replaced(named.arg_true().to_numpy(), to_labels(stamps["zone"].filter(named)))
    time, absolute = clock, stamps["absolute"].to_numpy()
    has_offset = stamps["offset"].is_not_null().to_numpy()
    own_offset = stamps["offset"].fill_null(0).to_numpy()
    if (shifted := has_offset & ~absolute).any():
        time[shifted] -= own_offset[shifted] * np.int64(MINUTE)
    needs_zone, offset = ~absolute & ~has_offset, np.empty(len(time), np.int16)
    for name, rows in _by_zone(zone):
        if (is_local := needs_zone[rows]).any():
            local = rows if is_local.all() else np.r_[rows][is_local]
            time[local] = _to_instants(time[local], name, user[local])
        offset[rows] = _offsets(time[rows], name)
    if (has_offset & (offset != 0) & (offset == -own_offset)).sum() > has_offset.sum() / 2:
        raise DataError(
            f"{source}: the offsets have the wrong sign for where the places are, as JavaScript's "
            "do. Give minutes east of UTC, or ignore that column with --column tz_offset_min="
        )

    # A zone is kept only where it explains the row's own offset; it then knows the seasons too.
    differs = has_offset & (offset != own_offset)
    offset[differs] = own_offset[differs]
    minutes, which = np.unique(offset[differs], return_inverse=True)
    fixed = [fixed_zone(value) for value in minutes.tolist()]
    names, codes = zone.vocabulary.extended(fixed), zone.codes.astype(np.int16)
    codes[differs] = names.numbers(fixed)[which]
    return time, offset, Labels(codes, names)


def instant_in(zone: str, clock: int) -> int:
    return int(_to_instants(np.array([clock]), zone, user=np.zeros(1, np.int32))[0])


def _by_zone(zone: Labels) -> Iterator[tuple[str, Ints | slice]]:
    if len(zone.vocabulary) == 1:
        return iter([(zone.vocabulary[0], slice(0, len(zone.codes)))])
    starts = starts_of(np.bincount(zone.codes, minlength=len(zone.vocabulary)))
    groups = zip(zone.vocabulary, np.split(stable_order(zone.codes), starts[1:-1]), strict=True)
    return ((name, rows) for name, rows in groups if len(rows))


def _exact_offsets(time: Ints, zone: str) -> Ints:
    if zone.startswith(("+", "-")):
        return np.full(len(time), offset_min_at(0, zone), np.int16)
    instants = pl.Series(time).cast(pl.Datetime("us", "UTC"))
    return utc_offsets(instants.dt.convert_time_zone(zone)).to_numpy()


def _steady_offsets(time: Ints, zone: str) -> tuple[Ints, Ints]:
    """Offsets looked up by the day, and the rows that are too near a change of clocks for that."""
    first, last = time.min() // DAY, time.max() // DAY
    if last - first + 4 >= len(time):
        return np.empty(len(time), np.int16), np.arange(len(time))
    daily = _exact_offsets(np.arange(first - 1, last + 3) * DAY, zone)
    changing = np.ptp(np.lib.stride_tricks.sliding_window_view(daily, 4), axis=1) > 0
    offsets, unsure = np.empty(len(time), np.int16), np.empty(len(time), bool)
    for rows in blocks(len(time)):
        day = time[rows] // DAY - first
        offsets[rows], unsure[rows] = daily[1:][day], changing[day]
    return offsets, np.flatnonzero(unsure)


def _offsets(time: Ints, zone: str) -> Ints:
    offsets, unsure = _steady_offsets(time, zone)
    offsets[unsure] = _exact_offsets(time[unsure], zone)
    return offsets


def _to_instants(clock: Ints, zone: str, user: Ints) -> Ints:
    """Changes `clock` in place."""
    offsets, unsure = _steady_offsets(clock, zone)
    near = _near_a_change(clock[unsure], zone, user[unsure], lambda: _newest_first(clock, user))
    for rows in blocks(len(clock)):
        clock[rows] -= offsets[rows] * np.int64(MINUTE)
    clock[unsure] = near
    return clock


def _newest_first(clock: Ints, user: Ints) -> bool:
    rows = stable_order(user)
    return bool(np.sign(np.diff(clock[rows]))[np.diff(user[rows]) == 0].sum() < 0)


def _near_a_change(clock: Ints, zone: str, user: Ints, newest_first: Callable[[], bool]) -> Ints:
    """Clock changes neither drop nor reorder anything."""
    before, after = (
        np.int64(MINUTE) * _exact_offsets(clock + shift, zone) for shift in (-DAY, DAY)
    )
    early, late = clock - before, clock - after
    if np.array_equal(early, late):
        return early
    early_holds = np.int64(MINUTE) * _exact_offsets(early, zone) == before
    late_holds = np.int64(MINUTE) * _exact_offsets(late, zone) == after
    time = np.where(early_holds, early, late)
    skipped = ~early_holds & ~late_holds
    time[skipped] = (early - clock % HOUR)[skipped]  # the moment at which the clocks jumped
    repeated = np.flatnonzero(early_holds & late_holds & (early != late))
    if len(np.unique(user[repeated])) < len(repeated):
        second_pass = _on_second_pass(clock, user, repeated[:: -1 if newest_first() else 1])
        time[second_pass] = late[second_pass]
    return time


def _on_second_pass(clock: Ints, user: Ints, repeated: Ints) -> Ints:
    """In the hour that comes twice, the rows after which a user's clock is seen to go back."""
    rows = repeated[stable_order(user[repeated])]
    opens_night = changes(user[rows], (clock[rows] + 12 * HOUR) // DAY)
    steps_back = np.cumsum(np.diff(clock[rows], prepend=0) < 0)
    return rows[steps_back > steps_back[opens_night][np.cumsum(opens_night) - 1]]
