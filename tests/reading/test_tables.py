from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.errors import DataError, FileError, OptionError
from tests.support import make_log, read_text, rows_of

CLEAN = """user,poi,time,lat,lon,category
1,007,2024-05-03 08:10:00,48.85,2.35,Crêperie
1,7,2024-05-03 09:00:00,48.86,2.34,Piñata
2,NA,2024-05-03 10:30:00,48.87,-2.33,Bäckerei
"""
EXPECTED = [
    ("1", "007", datetime(2024, 5, 3, 6, 10, tzinfo=UTC), 120, 48.85, 2.35, "Crêperie"),
    ("1", "7", datetime(2024, 5, 3, 7, tzinfo=UTC), 120, 48.86, 2.34, "Piñata"),
    ("2", "NA", datetime(2024, 5, 3, 8, 30, tzinfo=UTC), 120, 48.87, -2.33, "Bäckerei"),
]
FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Visits, May 2024\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "usual names": CLEAN.replace("user,poi,time,lat,lon", "User ID,venueId,Timestamp,Latitude,lng"),
    "decomposed accents": CLEAN.replace("ê", "e\u0302"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces between": CLEAN.replace("03 ", "03T").replace(",", " "),
    "a note over two lines": CLEAN.replace("\n", ',"1, 2, 3, 4, 5, 6, 7\nopen 9:00"\n').replace(
        '"1, 2, 3, 4, 5, 6, 7\nopen 9:00"', "note", 1
    ),
    "bars": CLEAN.replace(",", "|"),
    "spaces around quotes": CLEAN.replace("Piñata", ' "Piñata" '),
    "a quote inside a cell": CLEAN.replace("\n", ',12" pizza\n'),
    "prefixed names": CLEAN.replace("lat,lon,category", "venue_lat,venue_lng,venueCategoryName"),
    "date and time apart": CLEAN.replace("time", "Date,Time").replace("03 ", "03,"),
    "only a date column": CLEAN.replace("time", "date"),
    "equals that agree": CLEAN.replace("user,", "user_id,uid,")
    .replace("\n1,", "\n1,1,")
    .replace("\n2,", "\n2,2,"),
    "typeset minus": CLEAN.replace("-2.33", "\u22122.33"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_file_read_the_same(tmp_path, form):
    assert rows_of(read_text(tmp_path, FORMS[form])) == EXPECTED


def test_another_encoding_can_be_named(tmp_path):
    text = CLEAN.replace("Crêperie", "喫茶店").replace("ñ", "n").replace("ä", "a")
    log = read_text(tmp_path, text.encode("shift_jis"), encoding="shift_jis")
    assert log.places.category[0] == "喫茶店"


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
def test_frames_read_the_same(zone):
    names = ["user", "poi", "time", "offset", "lat", "lon", "category"]
    frame = pl.DataFrame(EXPECTED, names, orient="row").cast({"user": pl.Int64})
    local = frame["time"].dt.convert_time_zone(zone or "Europe/Paris")
    frame = frame.with_columns(local if zone else local.dt.replace_time_zone(None))
    in_pandas = pd.DataFrame(frame.to_dict(as_series=False))
    for source in (
        frame,
        frame.lazy(),
        in_pandas,
        in_pandas.astype({"user": float, "poi": "category"}),
    ):
        assert rows_of(nextpoi.read(source)) == EXPECTED


IDS = st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1).filter(
    lambda text: text == text.strip() and text[0] not in "=+-@"
)


@given(rows=st.lists(st.tuples(IDS, IDS, st.floats(0, 9000)), min_size=1), csv=st.booleans())
def test_what_is_written_reads_back(tmp_path_factory, rows, csv):
    log = make_log(rows, timezone="America/New_York")
    path = tmp_path_factory.mktemp("logs") / ("log.csv" if csv else "log.parquet")
    nextpoi.write(log, path)
    assert rows_of(nextpoi.read(path)) == rows_of(log)
    assert set(log.places.ids) == {poi for _, poi, _ in rows}


def test_every_role_survives_conversion(tmp_path):
    text = "a,b,c,d,e,f,g,h,i,j,k,l\nu,p,2024-01-01 09:00,540,35,139,Bar,Ten,R1,yes,t1,Valid\n"
    roles = "user poi time tz_offset_min lat lon category name region public trajectory split"
    log = read_text(tmp_path, text, columns=dict(zip(roles.split(), "abcdefghijkl", strict=True)))
    nextpoi.write(log, tmp_path / "out.parquet")
    midnight = datetime(2024, 1, 1, tzinfo=UTC)
    expected = ("u", "p", midnight, 540, 35, 139, "Bar", "Ten", "R1", True, "t1", "validation")
    assert rows_of(nextpoi.read(tmp_path / "out.parquet")) == [expected]


def test_csv_output_holds_no_formula(tmp_path):
    notes = nextpoi.write(make_log([("-Nx1", "=1+1", 0)]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("-Nx1,'=1+1,")
    assert "apostrophe" in notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("user,poi,time\n", "no rows"),
        ("user,spot,time\n1,a,2024-01-01\n", "no column for poi.*'spot'.*--column poi=NAME"),
        ("user,poi,time,lat\n1,a,2024-01-01,5\n", "no column for lon"),
        ("user,venue_id,place_id,time\n1,a,b,2024-01-01\n", "several columns for poi"),
        (CLEAN.replace("2,NA", ",NA"), "no user: line 4"),
        (CLEAN.replace("05-03 09", "02-30 09"), "line 3 .'2024-02-30 09:00:00'"),
        (CLEAN.replace("48.86", "148.86"), "line 3.*swapped"),
        (CLEAN.replace("48.86", "north"), "lat is not a number: line 3"),
        (CLEAN.replace("Piñata", "Bar, Grill"), "more cells than the header: line 3"),
        (CLEAN.replace("Piñata", '"Bar'), "line 3: a double quote"),
        ("\n" + CLEAN.replace("Piñata", '"a\nb"\n').replace("NA", ""), "no poi: line 7"),
        (CLEAN.replace("Crêperie", '"Joe').replace("Bäckerei", '12"'), "line 2.*only on line 4"),
        (CLEAN.replace("Piñata", "Bar,"), "more cells than the header: line 3"),
        (CLEAN[: CLEAN.index(",48.87")], "cut off: line 4"),
        (CLEAN.encode().replace("ñ".encode(), b"\xf1"), "line 3: this is not UTF-8"),
        ("user,poi,time,split\n1,a,2024-01-01,B\n", "--column split="),
        (b"PAR1 cut off", "damaged or cut-off Parquet"),
        (b"PK\x03\x04", "damaged or cut-off archive or workbook"),
        (CLEAN.replace("007", "1.23457E+18"), "poi was rounded by a spreadsheet: line 2"),
        (CLEAN.replace("05-03 09", "02-30 09"), "impossible date or time: line 3"),
        (CLEAN.replace("09:00", "09:60"), "impossible date or time: line 3"),
        ("user,poi,date,hour\n1,a,2024-01-01,08:10\n", "dates alone.*'hour'"),
        ("user,poi,date,created_at\n1,a,2024-01-01,2024-09-03 18:10\n", "disagree: line 2"),
        ("time,user,poi,name\n2024-01-01,1,a,\n2024-01-01,a,Bar\n", "fewer cells.*line 3"),
        (
            CLEAN.encode("utf-16-le")
            .replace(b"\xea", b"e")
            .replace(b"\xf1", b"n")
            .replace(b"\xe4", b"a"),
            "utf-16-le",
        ),
        ("1,a,2024-01-01\n", "no header, give numbers"),
        ('[{"user": 1,\n"poi": }]', "line 2: not valid JSON"),
        ('{"user": 1, "poi": 2, "time": "2024-01-01"}\n\n{"user"', "not a JSON object: line 3"),
        ('[{"user": 1, "poi": [2], "time": "2024-01-01"}]', "'poi' holds lists"),
        (b"\xd0\xcf\x11\xe0", "old or locked workbook"),
        (bytes(range(256)), "not text"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_text(tmp_path, text)


def test_a_column_can_be_ignored(tmp_path):
    assert not read_text(tmp_path, CLEAN, columns={"category": ""}).places.has_categories


@pytest.mark.parametrize("dtype", ["float32", "Float64", "object", "category"])
def test_float_ids_are_whole_numbers_unless_they_may_have_been_rounded(dtype):
    def read(poi):
        frame = pd.DataFrame({"user": "u", "poi": [poi], "time": "2024-01-01"})
        return nextpoi.read(frame.astype({"poi": dtype}))

    assert list(read(7.0).places.ids) == ["7"]
    with pytest.raises(DataError, match="too large to be exact"):
        read(1234567890123456781.0)


def test_a_missing_file(tmp_path):
    with pytest.raises(FileError, match=r"nothing\.csv: No such file"):
        nextpoi.read(tmp_path / "nothing.csv")


@pytest.mark.parametrize(
    "options",
    [
        {"timezone": "Mars/Base"},
        {"timezone": "localtime"},
        {"encoding": "hex"},
        {"columns": {"venue": "poi"}},
    ],
)
def test_unknown_names_in_options(tmp_path, options):
    with pytest.raises(OptionError, match="Unknown"):
        read_text(tmp_path, CLEAN, **options)


def test_bad_rows_are_skipped_only_on_request_and_counted(tmp_path):
    text = CLEAN + "3,x,soon,1,1,Bar\n"
    with pytest.raises(DataError, match=r"(?s)1 of 4 rows.*--skip-bad-rows"):
        read_text(tmp_path, text)
    log = read_text(tmp_path, text, skip_bad_rows=True)
    assert rows_of(log) == EXPECTED
    assert log.summary()["set_aside"] == {"time is not understood": 1}


def test_duplicates_are_kept_unless_dropping_is_asked_for():
    rows = [("u", "a", 0), ("u", "b", 0), ("u", "a", 0), ("v", "a", 0)]
    assert (len(make_log(rows)), make_log(rows).summary()["duplicates"]) == (4, 1)
    assert len(make_log(rows, drop_duplicates=True)) == 3
