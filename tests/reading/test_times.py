from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.errors import DataError
from nextpoi.reading import frames
from nextpoi.reading.times import read_moment
from tests.support import rows_of

TOKYO = {"lat": 35.7, "lon": 139.7}
INSTANT = datetime(2024, 5, 2, 23, 10, tzinfo=UTC)


def read_times(times, more=None, name="time", **options):
    frame = pl.DataFrame({name: times}).with_row_index("poi")
    cells = {key: pl.lit(value) for key, value in {"user": "u", **(more or {})}.items()}
    return nextpoi.read(frame.with_columns(**cells), **options)


@pytest.mark.parametrize(
    ("time", "more", "options", "offset"),
    [
        ("2024-05-03T08:10+09:00", {}, {}, 540),
        ("2024-05-03 04:40:00.000 +0530", TOKYO, {"timezone": "Europe/Paris"}, 330),
        ("2024-05-02 19:40:00-03:30", {}, {}, -210),
        ("2024-05-02 19:10:00-04", {}, {}, -240),
        ("2024-05-03 08:10", {"tz_offset_min": 540}, {"timezone": "Europe/Paris"}, 540),
        ("2024-05-03 01:10", TOKYO, {"timezone": "Europe/Paris"}, 120),
        ("2024-05-02 18:10", {}, {"timezone": "-05:00"}, -300),
        ("2024/05/03 08:10", TOKYO, {}, 540),
        ("2024-05-02 23:10", TOKYO, {"utc": True}, 540),
        ("2024-05-02 23:10", TOKYO, {"name": "utc_time"}, 540),
        ("2024-05-03 08:10", TOKYO, {"name": "outcome", "columns": {"time": "outcome"}}, 540),
        ("2024-05-02T23:10:00Z", TOKYO, {}, 540),
        ("2024-05-02 23:10:00+00:00", TOKYO, {}, 540),
        ("2024-05-02 23:10", {}, {}, 0),
        ("1714691400", TOKYO, {}, 540),
        ("Fri May 03 08:10:00 +0900 2024", {}, {}, 540),
        ("Thu May 02 23:10:00 +0000 2024", TOKYO, {}, 540),
        ("Thu, 02 May 2024 23:10:00 GMT", TOKYO, {}, 540),
        ("Fri May 03 2024 08:10:00 GMT+0900 (Japan Standard Time)", {}, {}, 540),
        ("May 2nd, 2024 at 11:10 p.m.", {}, {}, 0),
        ("3-May-24 8:10", TOKYO, {}, 540),
        ("2024年5月3日 8:10", TOKYO, {}, 540),
        ("3/5/24 8:10", TOKYO, {"time_format": "day-first"}, 540),
        ("5/3/2024 12:10:00 AM", {}, {"time_format": "month-first", "timezone": "+01:00"}, 60),
        ("20240502T231000Z", TOKYO, {}, 540),
        ("2024-05-03T08:10:00+09:00[Asia/Tokyo]", {}, {}, 540),
        ("May 2, 2024, 11:10\u202fPM, UTC", TOKYO, {}, 540),
        ("2024-05-03 08:10:00 (GMT+9)", {}, {}, 540),
        ("2024-05-03 08:10", TOKYO, {"name": "At (UTC+9)", "columns": {"time": "At (UTC+9)"}}, 540),
        ("23:10", TOKYO | {"Date (UTC)": "2024-05-02"}, {}, 540),
        (datetime(1900, 1, 1, 8, 10), TOKYO | {"date": "2024-05-03"}, {}, 540),
        ("2024-05-02 23:10", TOKYO | {"timezone": "UTC"}, {}, 540),
        ("2024-05-02 23:10", {"local_time": "2024-05-03 08:10"}, {}, 540),
        ("2024-05-02T23:10Z", {"local_time": "2024-05-03T08:10+09:00"}, {}, 540),
        ("45415,340278", TOKYO, {}, 540),
        ("0.340278", TOKYO | {"date": 45415}, {}, 540),
        ("2024-05-03 08:10", {"timezone": "Asia/Tokyo"}, {}, 540),
        ("2024-05-03 08:10", {"utc_offset": "+09:00"}, {}, 540),
        (1714691400_000, TOKYO, {}, 540),
        (1714691400.0, {}, {}, 0),
        ("03/05/2024 8:10 AM", TOKYO, {"time_format": "%d/%m/%Y %I:%M %p"}, 540),
        ("Fri May 03 08:10:00 +0900 2024", {}, {"time_format": "%a %b %d %T %z %Y"}, 540),
        ("1714691400", TOKYO, {"time_format": "%s"}, 540),
        ("02/05/2024 23:10 UTC", TOKYO, {"time_format": "%d/%m/%Y %H:%M %Z"}, 540),
        ("02/05/2024 23:10Z", TOKYO, {"time_format": "%d/%m/%Y %H:%MZ"}, 540),
        ("03/05/2024 0810+0900", {}, {"time_format": "%d/%m/%Y %H%M%z"}, 540),
        ("2024-05-02 23:10", TOKYO, {"name": "atUtcTime", "columns": {"time": "atUtcTime"}}, 540),
    ],
)
def test_one_instant_in_many_spellings(time, more, options, offset):
    assert rows_of(read_times([time], more, **options), "time", "tz_offset_min") == [
        (INSTANT, offset)
    ]


@pytest.mark.parametrize(
    "time",
    [
        "03/04/2024 08:10",
        "03/04/24",
        "20240503",
        "202405030810",
        "2024050308",
        "08:10",
        "2024-05-03 08:10 (EST)",
        "1.714724e+09",
        "2024-05-03 08:10 EST",
    ],
)
def test_what_could_be_misread_is_refused(time):
    with pytest.raises(DataError, match="--time-format"):
        read_times([time])


@pytest.mark.parametrize("zone", ["", "Z", "+09:00", "-03:30"])
@pytest.mark.parametrize("clock", ["T08:10", " 08:10:05", "T08:10:05.1234567"])
def test_a_request_time_is_read_as_a_table_would_read_it(clock, zone):
    time = f"2024-05-03{clock}{zone}"
    assert read_moment(time, "--at") == (read_times([time]).checkins.time[0], bool(zone))


@pytest.mark.parametrize("stray", [0, -1, 1714691400_000])
def test_a_stray_number_among_unix_times_is_refused(stray):
    with pytest.raises(DataError, match="1 of 3 rows"):
        read_times([1714691400, stray, 1714691460])


def test_patterns_take_pythons_fractions_and_no_ambiguous_zone_names():
    log = read_times(["1/1/1970 00:00:00.25"], time_format="%d/%m/%Y %H:%M:%S.%f")
    assert log.checkins.time[0] == 250_000
    with pytest.raises(DataError, match="does not fit"):
        read_times(["1/1/2024 10:00 CST"], time_format="%d/%m/%Y %H:%M %Z")


@pytest.mark.parametrize(
    ("settling", "month"), [("13.04.2024 09:00", 4), ("4/13/2024 9:00 AM", 3), ("13/04/24", 4)]
)
def test_one_late_date_settles_the_order_of_all(settling, month, monkeypatch):
    monkeypatch.setattr(frames, "ROWS_PER_CHUNK", 2)
    log = read_times(["03/04/2024 08:10"] * 5 + [settling])
    assert rows_of(log, "time")[0][0].month == month
    assert log.summary()["time_format"].startswith("day" if month == 4 else "month")


@pytest.mark.parametrize(
    "times", [["13/04/2024", "04/13/2024"], ["24/04/03", "24/04/05"], ["01/02/2024", "02/02/2024"]]
)
def test_an_order_that_the_column_does_not_settle_is_asked_for(times):
    with pytest.raises(DataError, match=r"row 1.*--time-format day-first"):
        read_times(times, skip_bad_rows=True)


def test_a_typed_time_in_the_wrong_unit_is_refused():
    with pytest.raises(DataError, match="not between 1900 and 2100"):
        read_times(pl.Series([1714723800000000, 2**62]).cast(pl.Datetime("ms")))


def test_offsets_with_the_wrong_sign_are_refused():
    with pytest.raises(DataError, match="wrong sign"):
        read_times(["2024-05-02T23:10Z"], TOKYO | {"timezone_offset": -540})


@pytest.mark.parametrize("zone", ["America/St_Johns", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_offsets_looked_up_by_the_day_are_exact(zone):
    local = [
        (INSTANT + timedelta(minutes=47 * n)).astimezone(ZoneInfo(zone)) for n in range(12_000)
    ]
    expected = [(time.astimezone(UTC), time.utcoffset() / timedelta(minutes=1)) for time in local]
    log = read_times([time for time, _ in expected], timezone=zone)
    assert rows_of(log, "time", "tz_offset_min") == expected
    log = read_times([time.replace(tzinfo=None) for time in local], timezone=zone)
    missed = set(expected) - set(rows_of(log, "time", "tz_offset_min"))
    assert len(missed) <= 1  # the clock need not be seen to go back in the repeated hour


def test_an_offset_in_hours_is_refused():
    with pytest.raises(DataError, match="minutes east of UTC"):
        read_times(["2024-05-03 08:10"], {"tz_offset_min": -5})


def test_what_was_assumed_is_said():
    assert "read as local; pass --utc" in repr(read_times(["2024-05-03 08:10"], TOKYO))
    assert "Asia/Tokyo" in repr(read_times(["2024-05-03 08:10"], TOKYO))
    assert "UTC, for want of" in repr(read_times(["2024-05-03 08:10"]))


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_hour_that_comes_twice_keeps_its_order(newest_first):
    clocks = ["00:40", "01:20", "01:50", "01:10", "01:30", "02:05"]
    times = [f"2024-11-03 {clock}" for clock in clocks]
    log = read_times(times[::-1] if newest_first else times, timezone="America/New_York")
    in_utc = [f"{time:%H:%M}" for (time,) in rows_of(log, "time")]
    assert in_utc == ["04:40", "05:20", "05:50", "06:10", "06:30", "07:05"]


def test_the_hour_that_is_skipped_keeps_its_order():
    times = [f"2024-03-10 {clock}" for clock in ("01:50", "02:30", "03:10")]
    log = read_times(times, timezone="America/New_York")
    assert [f"{time:%H:%M}" for (time,) in rows_of(log, "time")] == ["06:50", "07:00", "07:10"]


@given(
    clock=st.datetimes(datetime(1995, 1, 1), datetime(2030, 1, 1)),
    zone=st.sampled_from(["America/St_Johns", "Australia/Lord_Howe", "Europe/Dublin", "UTC"]),
)
def test_local_times_agree_with_the_standard_library(clock, zone):
    local = clock.replace(tzinfo=ZoneInfo(zone), fold=0)
    log = read_times([clock.isoformat()], timezone=zone)
    expected = local.astimezone(UTC), local.utcoffset() / timedelta(minutes=1)
    assert rows_of(log, "time", "tz_offset_min") == [expected]


ENDINGS = ["+09:00", "-03:30", "+0530", " -0400", "-05", "+00:00", "-0000", "+5:30", "GMT+5", "Z"]


@given(
    clocks=st.lists(st.datetimes(datetime(1995, 1, 1), datetime(2030, 1, 1)), min_size=1),
    endings=st.lists(st.sampled_from(ENDINGS), min_size=1, max_size=4),
    digits=st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]),
)
def test_the_first_rows_offset_changes_no_other_row(clocks, endings, digits):
    times = [clock.isoformat(timespec=digits) + end for clock in clocks for end in endings]
    # A first row with no usual pattern sends the others the slow way.
    by_pattern, by_words = (
        sorted(rows_of(read_times(rows), "poi", "time", "tz_offset_min"), key=lambda r: int(r[0]))
        for rows in ([*times, "3 May 2024 08:10+01:00"], ["3 May 2024 08:10+01:00", *times])
    )
    assert [row[1:] for row in by_pattern[:-1]] == [row[1:] for row in by_words[1:]]


@pytest.mark.parametrize("ending", ["+15:00", "+09:60", "-99:00"])
def test_an_impossible_offset_is_refused_after_a_possible_one(ending):
    with pytest.raises(DataError, match="impossible date or time"):
        read_times(["2024-05-03T08:10+09:00", f"2024-05-03T09:10{ending}"])
