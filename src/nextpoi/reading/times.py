"""Cells to clock readings, before any zone is applied."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from threading import Lock

import numpy as np
import polars as pl

from nextpoi.data.clock import DAY, LARGEST_OFFSET_MIN, MINUTE, SECOND, from_datetime
from nextpoi.errors import DataError, OptionError, some_of
from nextpoi.reading.dates import (
    NUMBERED_DATE,
    Order,
    by_distinct,
    offset_minutes,
    possible_orders,
    read_spelled,
)
from nextpoi.reading.table import Table

_USUAL_SPELLING = re.compile(
    r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-](0\d|1[0-3]):?[0-5]\d)?"
)
_YEAR_FIRST = re.compile(
    r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(?:(Z| UTC)|( ?[+-]\d\d(?::?\d\d)?))?"
)
_YEAR = 31_556_952 * SECOND
_PLAUSIBLE = (-70 * _YEAR, 130 * _YEAR)
# Narrow enough that a number such as 20240503 is never taken for Unix time.
_PLAUSIBLE_NUMBER = (20 * _YEAR, 130 * _YEAR)
# For each way to count time: microseconds in a unit, and the count at the start of 1970.
_COUNTS = {
    "Unix seconds": (SECOND, 0),
    "Unix milliseconds": (1000, 0),
    "Unix microseconds": (1, 0),
    "Unix nanoseconds": (0.001, 0),
    "spreadsheet dates": (DAY, 25_569),
}
_DATE_AND_HOUR = r"^20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d$"
# What a spreadsheet adds to a date with no time, and to a time with no date.
_MIDNIGHT, _DAY_ZERO = r"[T ]00:00:00(\.0+)?$", r"^(1899-12-3[01]|19[07]0-01-01)[T ]"
_CLOCK_ALONE = (
    r"(?i)^(\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]\.?m\.?)? ?(Z|UTC|[+-][\d:]+)?|0?[.,]\d+|0"
    r"|\d\d? ?[ap]\.?m\.?)$"
)
_FIX = 'Write times like 2024-05-03T08:10, or describe them: --time-format "%d/%m/%Y %H:%M".'
_ORDERS = "--time-format day-first or --time-format month-first"


def time_texts(table: Table) -> pl.Series:
    """With the date put before each time that has none, if there is a column of dates."""
    times = table.text("time")
    if "date" not in table.columns:
        return times
    clocks = times.str.replace(_DAY_ZERO, "")
    is_alone = clocks.str.contains(_CLOCK_ALONE).fill_null(False)
    dates = table.text("date").str.replace(_MIDNIGHT, "")
    # Two spreadsheet numbers, such as 45415 and 0.34, make one.
    joined = (dates + " " + clocks).str.replace(r"^(\d{5}) 0?([.,]\d+)?$", "$1$2")
    return joined.zip_with(is_alone, times)


def _off_their_date(table: Table, clock: pl.Series) -> pl.Series:
    """Whether a time is days away from the row's date, in whichever order that is read."""
    dates = table.text("date")

    def is_off(order: Order) -> pl.Series:
        own = by_distinct(dates, lambda each: read_spelled(each, lambda: order)["wall"])
        return (own - clock).abs() > 2 * DAY

    return is_off("day-first") & is_off("month-first")


class TimeReader:
    """Reads one column of times, a chunk at a time. What it decides holds for the whole column.

    `tables` goes through all the chunks again, to settle whether days or months come first.
    """

    def __init__(self, time_format: str | None, tables: Callable[[], Iterable[Table]]) -> None:
        self._tables, self._lock = tables, Lock()
        self._order: Order | None = None
        self._pattern, self.spelling = time_format, time_format
        if time_format in ("day-first", "month-first"):
            self._order, self._pattern, self.spelling = time_format, None, None  # type: ignore[assignment]

    def read(self, table: Table) -> pl.DataFrame:
        """A row for each cell, with three columns.

        `clock` is in microseconds. It is UTC where `absolute`, and else a reading with no zone.
        `offset` is the local offset in minutes, where the cell gives one.
        """
        cells = table.frame["time"]
        if cells.dtype == pl.Float32:
            raise DataError(f"{table.name}: its times are 32-bit floats, which round off minutes.")
        is_clock = (
            "date" in table.columns
            and cells.dtype == pl.Datetime
            and (cells.dt.year() <= 1970).all()
        )
        if isinstance(cells.dtype, pl.Datetime | pl.Date) and not is_clock:
            table.reject(cells.is_null(), "no time")
            self.spelling, stamps = "typed", _from_datetimes(cells)
        else:
            texts = time_texts(table)
            table.frame = table.frame.with_columns(time=texts)
            table.reject(texts.is_null(), "no time")
            stamps = self._from_texts(table, texts)
        table.reject(
            ~stamps["clock"].is_between(*_PLAUSIBLE).fill_null(False),
            "time is not between 1900 and 2100",
            "time",
        )
        if "date" in table.columns:
            fix = "Choose with --column time=NAME --column date="
            table.reject(
                _off_their_date(table, stamps["clock"]), "date and time disagree", "time", fix
            )
        return stamps

    def _from_texts(self, table: Table, texts: pl.Series) -> pl.DataFrame:
        if self._pattern is not None:
            stamps = _from_pattern(texts, self._pattern)
            table.reject(stamps["clock"].is_null(), f"time does not fit {self._pattern}", "time")
            return stamps
        sample = texts.drop_nulls().head(1000)
        if self.spelling is None and len(sample):
            self.spelling = _count_of(sample) or _spelling_of(sample[0])
        if self.spelling in _COUNTS:
            stamps = _from_numbers(texts, self.spelling)
        else:
            stamps = self._from_words(table, texts, sample.head(20))
        if stamps["clock"].has_nulls():
            others = [n for n in table.header if re.search("(?i)date|time(?!.?zone)", n)]
            others = [name for name in others if name not in table.columns.values()]
            choice = f" Or choose from {some_of(others)} with --column time=NAME." * bool(others)
            if sample.str.contains(r"^\d\d?:\d\d").all():
                choice = " If the dates are in another column, pass --column date=NAME."
            table.reject(stamps["clock"].is_null(), "time is not understood", "time", _FIX + choice)
        return stamps

    def _from_words(self, table: Table, texts: pl.Series, sample: pl.Series) -> pl.DataFrame:
        """By a fixed pattern where the sample fits one, which is far quicker, and else by words."""
        stamps = _by_usual_pattern(texts, sample, self.order)
        rest = (stamps["clock"].is_null() & texts.is_not_null()).arg_true()
        if not len(rest):
            return stamps
        found = read_spelled(texts.gather(rest), self.order)
        is_impossible = pl.repeat(False, len(texts), eager=True).scatter(rest, found["impossible"])
        table.reject(is_impossible, "impossible date or time", "time")
        clock = found["wall"] - found["offset"].fill_null(0) * MINUTE
        slow = _stamps(clock, found["zoned"], found["offset"])
        return pl.DataFrame(
            [column.rechunk().scatter(rest, slow[column.name]) for column in stamps]
        )

    def sibling(self) -> "TimeReader":
        """For another column of the same table, whose dates come in the same order."""
        return TimeReader(self._order or "day-first", self._tables)

    def order(self) -> Order:
        with self._lock:
            self._order = self._order or self._decide_order()
        return self._order

    def describe(self) -> str:
        if self.spelling == "numbered dates":
            return f"{self._order} dates"
        return self.spelling or ""

    def _decide_order(self) -> Order:
        dates: dict[str, str] = {}
        for table in self._tables():
            found = time_texts(table).str.extract(NUMBERED_DATE, 0)
            for row in found.arg_unique():
                if found[row]:
                    dates.setdefault(found[row], f"{table.name}, {table.unit} {table.lines[row]}")
        orders, (example, where) = possible_orders(dates), next(iter(dates.items()))
        if len(orders) == 1:
            return orders[0]
        cause = "no date in the column settles it" if orders else "the column has dates in both"
        raise DataError(
            f"{where}: {example!r} is ambiguous. It could be day-first or month-first, and "
            f'{cause}. Pass {_ORDERS}, or a pattern such as --time-format "%d/%m/%Y %H:%M".'
        )


def read_moment(
    value: str | float | datetime, option: str, time_format: str | None = None
) -> tuple[int, bool]:
    """One time given as an option, under the same rules: its `clock`, and if that is `absolute`."""
    if (text := str(value)).strip().lower() == "now":
        return from_datetime(datetime.now(UTC)), True
    if usual := read_usual(text):
        return from_datetime(usual), usual.tzinfo is not None
    cause = "is not a time"
    for pattern in dict.fromkeys((time_format, None)):
        table = Table(
            option, pl.DataFrame({"time": [text]}), {"time": option}, np.ones(1, np.int64)
        )
        try:
            clock, absolute, _ = TimeReader(pattern, [table].copy).read(table).row(0)
        except DataError:
            cause = f"is ambiguous. Pass {_ORDERS}"
            continue
        if not table.complaints:
            return clock, absolute
        if "impossible date or time" in table.complaints:
            cause = "is an impossible date or time"
    raise OptionError(
        f"{option} {value!r:.60} {cause}. Write it like 2024-05-03T08:10, 2024-05-03T08:10+09:00, "
        "as Unix seconds, or as now."
    )


def read_usual(text: str) -> datetime | None:
    """The usual spelling alone, which spares a request the fixed cost of a table."""
    if _USUAL_SPELLING.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return None


def _stamps(clock: pl.Series, absolute: pl.Series | bool, offset: pl.Series | None) -> pl.DataFrame:
    return clock.to_frame("clock").with_columns(
        absolute=absolute, offset=pl.lit(offset).cast(pl.Int16)
    )


def utc_offsets(zoned: pl.Series) -> pl.Series:
    offset = zoned.dt.base_utc_offset() + zoned.dt.dst_offset()
    return offset.dt.total_minutes().cast(pl.Int16)


def _from_datetimes(cells: pl.Series) -> pl.DataFrame:
    zone = getattr(cells.dtype, "time_zone", None)
    offset = None if zone in (None, "UTC", "Etc/UTC") else utc_offsets(cells)
    return _stamps(cells.dt.epoch("us"), zone is not None, offset)


def _as_numbers(texts: pl.Series) -> pl.Series:
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() > texts.null_count():
        numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    # A spreadsheet shows a long number as 1.33E+09, and saves just that.
    return numbers.set(texts.str.contains(r"^\d[.,]\d{1,7}[Ee]\+").fill_null(False), None)


def _count_of(sample: pl.Series) -> str | None:
    """Whichever way of counting makes the column plausible; None if it is not numbers."""
    numbers, (low, high) = _as_numbers(sample), _PLAUSIBLE_NUMBER
    typical = numbers.median()
    if numbers.null_count() * 2 > len(numbers) or not isinstance(typical, float):
        return None
    if sample.str.contains(_DATE_AND_HOUR).all():
        return None
    return next(
        (n for n, (unit, zero) in _COUNTS.items() if low <= (typical - zero) * unit <= high), None
    )


def _from_numbers(texts: pl.Series, count: str) -> pl.DataFrame:
    unit, zero = _COUNTS[count]
    step = SECOND if zero else 1  # a spreadsheet's fractions of a day are seldom exact
    clock = (((_as_numbers(texts) - zero) * (unit / step)).round() * step).cast(
        pl.Int64, strict=False
    )
    is_plausible = clock.is_between(*_PLAUSIBLE_NUMBER).fill_null(False)
    return _stamps(clock.set(~is_plausible, None), not zero, None)


def _spelling_of(text: str) -> str:
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return "ISO 8601"
    if re.search(NUMBERED_DATE, text):
        return "numbered dates"
    return "dates with month names" if re.search("[A-Za-z]{3}", text) else "year-first dates"


def _by_usual_pattern(
    texts: pl.Series, sample: pl.Series, order: Callable[[], Order]
) -> pl.DataFrame:
    """What does not fit is left null."""
    first, offset = sample[0] if len(sample) else "", None
    if shape := _YEAR_FIRST.fullmatch(first):
        pattern = f"%Y-%m-%d{shape[1]}%H:%M{':%S' * bool(shape[2])}{'%.f' * bool(shape[3])}"
        pattern, is_absolute = pattern + (shape[4] or ""), bool(shape[4] or shape[5])
        if shape[5]:
            width = len(shape[5])
            texts, offset = texts.str.head(-width), offset_minutes(texts.str.tail(width))
            offset = offset.set((offset.abs() > LARGEST_OFFSET_MIN).fill_null(False), None)
    elif shape := re.fullmatch(r"\d\d?([./])\d\d?\1\d{4} \d\d?:\d\d(:\d\d)?( [AP]M)?", first):
        date = shape[1].join(("%d", "%m", "%Y") if order() == "day-first" else ("%m", "%d", "%Y"))
        hour, half = ("%I", " %p") if shape[3] else ("%H", "")
        pattern, is_absolute = f"{date} {hour}:%M{':%S' * bool(shape[2])}{half}", False
    else:
        pattern, is_absolute = "%a %b %d %H:%M:%S +0000 %Y", True
        offset = pl.zeros(len(texts), pl.Int64, eager=True)
    clock = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.epoch("us")
    # A pattern takes 24 for a year, too.
    clock = clock.set(clock < _PLAUSIBLE[0], None) if (clock < _PLAUSIBLE[0]).any() else clock
    if offset is not None:
        clock -= offset * MINUTE
    return _stamps(clock, is_absolute, offset)


def _from_pattern(texts: pl.Series, time_format: str) -> pl.DataFrame:
    def parse(pattern: str) -> pl.Series:
        try:
            return texts.str.to_datetime(pattern, time_unit="us", strict=False).dt.epoch("us")
        except pl.exceptions.PolarsError as error:
            raise DataError(f"--time-format {time_format!r} is not usable. {_FIX}") from error

    pattern = time_format.replace(".%f", "%.f")  # Python's spelling of a fraction, in Polars's
    clock = parse(pattern)
    if offset := re.search("%[:#]*z", pattern):
        # %Z passes over a zone, which leaves the clock on the wall.
        return _stamps(clock, True, (parse(pattern.replace(offset[0], "%Z")) - clock) // MINUTE)
    in_utc = texts.str.contains(r"(\d|\b)(Z|UTC|GMT)(\s|$)").fill_null(False)
    if "%Z" in pattern:  # other names, such as CST, stand for several zones
        clock = clock.set(~in_utc, None)
    return _stamps(clock, in_utc | pattern.startswith("%s"), None)
