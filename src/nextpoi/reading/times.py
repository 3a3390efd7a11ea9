"""Cells to clock readings, before any zone is applied."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl

from nextpoi.data.clock import MINUTE, SECOND, from_datetime
from nextpoi.errors import DataError, OptionError
from nextpoi.reading.table import Table

_FORMATS = [
    f"%Y{dash}%m{dash}%d{clock}"
    for dash in "-/"
    for clock in ("T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M", "")
]
_ZONE = r"Z|UTC|GMT|[+-]\d\d(?::?\d\d)?"
_USUAL_SPELLING = re.compile(r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?")
_YEAR = 31_556_952 * SECOND
_PLAUSIBLE = (-70 * _YEAR, 130 * _YEAR)
# Narrow enough that a number such as 20240503 is never taken for Unix time.
_PLAUSIBLE_UNIX = (20 * _YEAR, 130 * _YEAR)
_DATE_AND_HOUR = r"^20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d$"
_FIX = 'Write times like 2024-05-03T08:10, or describe them: --time-format "%d/%m/%Y %H:%M".'


def read_times(table: Table, time_format: str | None) -> pl.DataFrame:
    """A row for each cell, with three columns.

    `clock` is in microseconds. It is UTC where `absolute`, and otherwise a reading with no zone.
    `offset` is the local offset in minutes, where the cell gives one.
    """
    cells = table.frame["time"]
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        table.reject(cells.is_null(), "no time")
        stamps = _from_datetimes(cells)
    else:
        texts = table.text("time")
        table.reject(texts.is_null(), "no time")
        if time_format is not None:
            stamps = _from_pattern(texts, time_format)
        else:
            unix = _from_numbers(texts)
            stamps = _from_iso(texts) if unix is None else unix
    clock = stamps["clock"]
    if time_format is None:
        table.reject(clock.is_null(), "time is not understood", "time", _FIX)
    table.reject(clock.is_null(), f"time does not fit {time_format}", "time")
    table.reject(~clock.is_between(*_PLAUSIBLE), "time is not between 1900 and 2100", "time")
    return stamps


def read_moment(value: str | float | datetime, option: str) -> tuple[int, bool]:
    """One time given as an option, under the same rules: its `clock`, and if that is `absolute`."""
    text = str(value)
    if _USUAL_SPELLING.fullmatch(text):  # spares a request the fixed cost of a table
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return from_datetime(moment), moment.tzinfo is not None
    table = Table(option, pl.DataFrame({"time": [text]}), {"time": option}, np.ones(1, np.int64))
    clock, absolute, _ = read_times(table, None).row(0)
    if table.set_aside:
        raise OptionError(
            f"{option} {value!r} is not a time. Write it like 2024-05-03T08:10, "
            "2024-05-03T08:10+09:00 or as Unix seconds."
        )
    return clock, absolute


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


def _from_numbers(texts: pl.Series) -> pl.DataFrame | None:
    """Unix time, in whichever unit makes the column plausible; None if it is not numbers."""
    spelled = texts.drop_nulls().head(1000)
    sample = spelled.cast(pl.Float64, strict=False)
    typical = sample.median()
    if sample.null_count() * 2 > len(sample) or not isinstance(typical, float):
        return None
    low, high = _PLAUSIBLE_UNIX
    unit = next((u for u in (SECOND, 1000, 1, 0.001) if low <= typical * u <= high), None)
    if unit is None or spelled.str.contains(_DATE_AND_HOUR).all():
        return None
    clock = (texts.cast(pl.Float64, strict=False) * unit).round().cast(pl.Int64, strict=False)
    return _stamps(clock.set(~clock.is_between(low, high).fill_null(True), None), True, None)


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
        minutes = (parse(pattern.replace(offset[0], "%Z")) - clock) // MINUTE
        return _stamps(clock, True, _telling(minutes))
    in_utc = texts.str.contains(r"(\d|\b)(Z|UTC|GMT)(\s|$)").fill_null(False)
    if "%Z" in pattern:  # other names, such as CST, stand for several zones
        clock = clock.set(~in_utc, None)
    return _stamps(clock, in_utc | pattern.startswith("%s"), None)


def _from_iso(texts: pl.Series) -> pl.DataFrame:
    zone = texts.str.extract(rf":\d\d(?:\.\d+)? ?({_ZONE})$")
    if zone.null_count() < len(zone):
        texts = texts.str.strip_suffix(zone.fill_null("")).str.strip_chars_end()
    clock = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    for pattern in _FORMATS:
        parsed = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        clock = clock.fill_null(parsed.dt.epoch("us"))
        if clock.null_count() == texts.null_count():
            break
    clock = clock.set(~texts.str.contains(r"^\d{4}").fill_null(False), None)
    minutes = _minutes(zone)
    clock = (clock - minutes.fill_null(0) * MINUTE).set(
        minutes.abs().gt(14 * 60).fill_null(False), None
    )
    return _stamps(clock, zone.is_not_null(), _telling(minutes))


def _minutes(zone: pl.Series) -> pl.Series:
    """`+05:30` as 330; null for `Z` and for no zone."""
    digits = (
        zone.str.replace(":", "", literal=True).str.pad_end(5, "0").cast(pl.Int64, strict=False)
    )
    return digits.sign() * (digits.abs() // 100 * 60 + digits.abs() % 100)


def _telling(minutes: pl.Series) -> pl.Series | None:
    """A column that is all `+00:00` is in UTC, and says nothing about local time."""
    return minutes if minutes.ne(0).any() else None
