"""Dates and times as people write them: day or month first, month names, AM and PM."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Literal

import polars as pl

from nextpoi.data.clock import DAY, HOUR, LARGEST_OFFSET_MIN, MINUTE, SECOND

Order = Literal["day-first", "month-first"]

# A date that could be in either order.
NUMBERED_DATE = r"\b\d{1,2}[./-]\d{1,2}[./-](?:\d{4}|\d\d)\b"
_SPELLED = (
    r"(?i)^(?P<before>.*?)(?:T|[\s,_]+|^)(?P<hour>\d{1,2})"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap]\.? ?m\.?)?"
    r"|\s*(?P<bare_half>[ap]\.?m\b\.?))"
    r"(?:[\s,(]*(?P<zone>(?:UTC|GMT)? ?[+-]\d{1,2}(?::?\d\d)?|Z|UTC|GMT)\)?(?:\s*[(\[].*[)\]])?)?"
    r"(?P<after>(?:[\s,].*)?)$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b"
    r"|\b(at|of)\b|[年月日]"
)
_IMPOSSIBLE = -(10**6)


def possible_orders(dates: Iterable[str]) -> list[Order]:
    """Which orders a whole column of numbered dates leaves open. None, if it has both."""
    triples = [re.split("[./-]", text) for text in dates]
    firsts, seconds = ({int(triple[i]) for triple in triples} for i in (0, 1))
    day_first = any(int(b) <= 12 < int(a) <= 31 for a, b, _ in triples)
    month_first = any(int(a) <= 12 < int(b) <= 31 for a, b, _ in triples)
    if day_first and month_first:
        return []
    # As in 24/05/03. A log has more days than years, so the year is the one that varies less.
    if all(len(a) == len(b) == len(c) == 2 and 0 < int(c) <= 31 for a, b, c in triples):
        day_first &= len(firsts) > len({triple[2] for triple in triples})
    if all(int(a) == int(b) for a, b, _ in triples) and len(firsts | seconds) < 3:
        day_first |= all(len(triple[2]) == 4 for triple in triples)  # either gives the same
    if day_first or month_first:
        return ["day-first" if day_first else "month-first"]
    return ["day-first", "month-first"]


def _days(text: str, order: Callable[[], Order]) -> int | None:
    """Since 1970; None if it is no date."""
    words = re.findall(r"\d+|[^\W\d]+", _FILLER.sub(" ", text.lower()))
    numbers = [word for word in words if word.isascii() and word.isdecimal()]
    names = [_MONTH_NUMBERS.get(word) for word in words if word not in numbers]
    if len(words) != 3 or len(names) > 1 or None in names or max(map(len, numbers)) > 4:
        return None
    if names:
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        month = str(names[0])
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    elif re.search(NUMBERED_DATE, text):
        day, month, year = numbers
        day, month = (day, month) if order() == "day-first" else (month, day)
    else:
        return None
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days
    except ValueError:
        return _IMPOSSIBLE


def by_distinct(texts: pl.Series, numbers_of: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Dates and offsets repeat, so each is worked out once."""
    distinct = texts.drop_nulls().unique()
    return texts.replace_strict(distinct, numbers_of(distinct), default=None, return_dtype=pl.Int64)


def offset_minutes(zone: pl.Series) -> pl.Series:
    """`+05:30` or `GMT+5` as minutes; null for `Z` and for anything else."""
    return by_distinct(zone, _minutes)


def _minutes(zone: pl.Series) -> pl.Series:
    parts = zone.str.extract_groups(r"(?i)^(?:UTC|GMT)? ?([+-])(\d\d?):?([0-5]\d)?$").struct
    hours, minutes = (parts[i].cast(pl.Int64) for i in (1, 2))
    return (hours * 60 + minutes.fill_null(0)) * (2 * (parts[0] == "+").cast(pl.Int64) - 1)


def read_spelled(texts: pl.Series, order: Callable[[], Order]) -> pl.DataFrame:
    """Columns `wall` (the clock's reading), `zoned`, `offset` and `impossible`."""
    texts = texts.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
    parts = texts.str.extract_groups(_SPELLED).struct.unnest()
    dates = (parts["before"] + " " + parts["after"]).fill_null(texts)
    days = by_distinct(
        dates, lambda each: pl.Series([_days(t, order) for t in each], dtype=pl.Int64)
    )

    hour, minute = (
        parts[unit].cast(pl.Int64, strict=False).fill_null(0) for unit in ("hour", "minute")
    )
    second = parts["second"].str.replace(",", ".", literal=True).str.head(9)
    micros = (second.cast(pl.Float64, strict=False).fill_null(0) * SECOND).round().cast(pl.Int64)
    half = parts["half"].fill_null(parts["bare_half"]).str.head(1).str.to_lowercase()
    on_clock = ((hour % 12 + 12 * (half == "p").cast(pl.Int64)).fill_null(hour)) * HOUR
    on_clock += minute * MINUTE + micros
    offset = offset_minutes(parts["zone"])
    impossible = (
        (days == _IMPOSSIBLE)
        | (on_clock > DAY)
        | (minute > 59)
        | (micros >= 61 * SECOND)
        | (half.is_not_null() & (hour > 12))
        | (offset.abs() > LARGEST_OFFSET_MIN)
        | (offset.is_null() & parts["zone"].str.contains(r"\d"))
    ).fill_null(False) & days.is_not_null()
    wall = (days * DAY + on_clock).set(impossible, None)
    columns = {"wall": wall, "zoned": parts["zone"].is_not_null(), "offset": offset}
    return pl.DataFrame(columns | {"impossible": impossible})
