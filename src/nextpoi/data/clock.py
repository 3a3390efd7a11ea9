"""Instants, as microseconds since 1970 in UTC, and the zones that give them a local time."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

from nextpoi.data.arrays import Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LARGEST_OFFSET_MIN = 14 * 60

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(instant))


def from_datetime(moment: datetime) -> int:
    """One without a zone is taken at face value, as if it were UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def to_iso(instant: int) -> str:
    return to_datetime(instant).isoformat().replace("+00:00", "Z")


def fixed_zone(offset_min: int) -> str:
    """The name of a zone that is known only by its offset, such as `+05:30`."""
    hours, minutes = divmod(abs(offset_min), 60)
    return f"{'-' if offset_min < 0 else '+'}{hours:02}:{minutes:02}"


@cache
def zone_named(name: str) -> tzinfo:
    if name.startswith(("+", "-")):
        return datetime.strptime(name, "%z").tzinfo or UTC
    return ZoneInfo(name)


def offset_min_at(instant: int, zone: str) -> int:
    offset = to_datetime(instant).astimezone(zone_named(zone)).utcoffset() or timedelta()
    return offset // timedelta(minutes=1)


def hour_of(local_time: Ints) -> Ints:
    return local_time // HOUR % 24


def weekday_of(local_time: Ints) -> Ints:
    """Monday is 0."""
    return (local_time // DAY + 3) % 7
