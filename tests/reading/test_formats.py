"""Every container and public layout gives the table that a clean CSV does."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.cli.app import run
from nextpoi.errors import DataError
from nextpoi.reading import encodings
from tests.conftest import REAL_DATA
from tests.reading.test_tables import CLEAN, EXPECTED
from tests.support import evaluate, read_text, rows_of

RECORDS = [
    row | {"user": int(row["user"]), "lat": float(row["lat"]), "lon": float(row["lon"])}
    for row in csv.DictReader(io.StringIO(CLEAN))
]


def zipped(members):
    with ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    options = {"default_date_format": "dd/mm/yy hh:mm"}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


def sheet_rows(apart=False):
    rows = [["Visits"], [], ["user", "poi", "lat", "lon", "category", *["date"] * apart, "time"]]
    for r in RECORDS:
        time = datetime.fromisoformat(r["time"])
        times = [time.date(), time.time()] if apart else [time]
        rows += [[r["user"], r["poi"], r["lat"], r["lon"], r["category"], *times], []]
    return rows


def nested(r):
    venue = {
        "id": r["poi"],
        "location": {"lat": r["lat"], "lng": r["lon"]},
        "category": r["category"],
    }
    return {"user": {"id": r["user"]}, "created_at": r["time"], "venue": venue, "tags": [1]}


def feature(r):
    point = {"type": "Point", "coordinates": [r["lon"], r["lat"]]}
    own = {key: r[key] for key in ("user", "poi", "time", "category")}
    return {"type": "Feature", "geometry": point, "properties": own}


CONTAINERS = {
    "gzip": lambda: gzip.compress(CLEAN.encode("cp1252")),
    "bzip2": lambda: bz2.compress(CLEAN.encode()),
    "xz": lambda: lzma.compress(CLEAN.encode()),
    "zip": lambda: zipped({"a/visits.csv": CLEAN, "README.txt": "Hi", "__MACOSX/._visits.csv": ""}),
    "JSON": lambda: json.dumps(RECORDS, indent=1).encode("utf-16"),
    "JSON in an object": lambda: json.dumps({"count": 3, "checkins": RECORDS}),
    "pandas's JSON": lambda: pd.DataFrame(RECORDS).to_json(),
    "pandas's split JSON": lambda: pd.DataFrame(RECORDS).to_json(orient="split"),
    "pandas's JSON by index": lambda: pd.DataFrame(RECORDS).to_json(orient="index"),
    "JSON in an envelope": lambda: json.dumps({"response": {"checkins": {"items": RECORDS}}}),
    "JSON Lines": lambda: "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "nested JSON Lines": lambda: "\n".join(json.dumps(nested(r)) for r in RECORDS),
    "GeoJSON": lambda: json.dumps(
        {"type": "FeatureCollection", "features": [*map(feature, RECORDS)]}
    ),
    "xlsx": lambda: workbook(Notes=[["Hello"]], Empty=[], Visits=sheet_rows()),
    "xlsx with date and time apart": lambda: workbook(Visits=sheet_rows(apart=True)),
    "xlsx in a zip": lambda: zipped({"visits.xlsx": workbook(Visits=sheet_rows())}),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_read_the_same(tmp_path, container):
    assert rows_of(read_text(tmp_path, CONTAINERS[container]())) == EXPECTED


def test_json_ids_are_never_rounded(tmp_path):
    text = '[{"user": 12345678901234567890123, "poi": 1.10, "time": 1714691400}]'
    assert rows_of(read_text(tmp_path, text), "user", "poi") == [
        ("12345678901234567890123", "1.10")
    ]


def test_long_ids_in_a_workbook_must_be_text(tmp_path):
    def read(poi):
        return read_text(tmp_path, workbook(A=[["user", "poi", "time"], [1, poi, "2024-01-01"]]))

    assert list(read("1234567890123456789").places.ids) == ["1234567890123456789"]
    with pytest.raises(DataError, match="rounded by a spreadsheet"):
        read(1234567890123456789)


def test_a_sheet_or_a_member_is_chosen_by_name(tmp_path):
    book = workbook(May=sheet_rows(), June=sheet_rows()[:4])
    with pytest.raises(DataError, match=r"'May', 'June'\. Choose with --sheet"):
        read_text(tmp_path, book)
    assert len(read_text(tmp_path, book, sheet="June")) == 1
    with pytest.raises(DataError, match=r"several files.*tokyo\.csv"):
        read_text(tmp_path, zipped({"paris.csv": CLEAN, "tokyo.csv": ""}))
    assert rows_of(nextpoi.read(tmp_path / "visits.csv" / "paris.csv")) == EXPECTED


def test_standard_input():
    command = [sys.executable, "-m", "nextpoi", "inspect", "-", "--json"]
    done = subprocess.run(command, input=CONTAINERS["gzip"](), capture_output=True, check=True)
    found = json.loads(done.stdout)
    assert (found["checkins"], found["encoding"]) == (3, "Windows-1252")
    assert (found["format"], found["time_format"]) == ("text with commas", "ISO 8601")


def test_several_files_need_not_look_alike(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN[: CLEAN.index("2,NA")], encoding="utf-8")
    (tmp_path / "b.json").write_text(json.dumps([nested(RECORDS[2])]))
    (tmp_path / "quiet.csv").write_text("user,poi,time\n")
    assert rows_of(nextpoi.read(sorted(tmp_path.iterdir()))) == EXPECTED
    with pytest.raises(DataError, match="named twice"):
        nextpoi.read([tmp_path / "a.csv", tmp_path / "." / "a.csv"])


def test_ready_made_parts_are_evaluated_as_they_are(tmp_path, city, capsys):
    edges = {"train": (0, 3000), "val": (3000, 3100), "test": (3100, 4000)}
    paths = [str(tmp_path / f"city_{part}.csv") for part in edges]
    for path, (first, end) in zip(paths, edges.values(), strict=True):
        nextpoi.write(city.where((city.sequence >= first) & (city.sequence < end)), path)
    evaluation = evaluate(nextpoi.read(paths[::-1]), "frequent")
    assert evaluation.protocol == "given"
    assert evaluation.targets == ((city.sequence >= 3100) & (city.position > 0)).sum()
    flags = ["--validation", paths[1], "--test", paths[2], "--model", "frequent", "--json"]
    assert run(["evaluate", paths[0], *flags]) == 0
    assert json.loads(capsys.readouterr().out)["fingerprint"] == evaluation.fingerprint


ONE = [("7", "p1", datetime(2012, 4, 3, 18, tzinfo=UTC), -240, 40.7, -74.0)]
LAYOUTS = {
    "Foursquare": '7\tp1\tc9\t12" Café\t40.7\t-74.0\t-240\tTue Apr 03 18:00:00 +0000 2012\n',
    "SNAP": "7\t2012-04-03T18:00:00Z\t40.7\t-74.0\tp1\n",
    "GETNext": "user_id,POI_id,POI_catid,POI_catname,latitude,longitude,timezone,UTC_time,"
    "local_time,trajectory_id\n7,p1,c9,Café,40.7,-74,-240,2012-04-03 18:00:00+00:00,"
    "2012-04-03 14:00:00+00:00,7_1\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_public_layouts(tmp_path, layout):
    log = read_text(tmp_path, LAYOUTS[layout].encode("latin-1"))
    assert rows_of(log, "user", "poi", "time", "tz_offset_min", "lat", "lon") == ONE
    assert layout in log.summary()["format"]
    assert layout == "SNAP" or log.places.category[0].endswith("Café")


def test_recboles_places_are_found_beside_its_checkins(tmp_path):
    files = {
        "x.inter": "user_id:token\titem_id:token\ttimestamp:float\n7\tp1\t1333476000\n",
        "x.item": "item_id:token\tlatitude:float\tlongitude:float\np1\t40.7\t-74\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert rows_of(nextpoi.read(tmp_path / "x.inter")) == ONE
    assert rows_of(read_text(tmp_path, zipped(files))) == ONE


def test_columns_of_a_file_with_no_header_go_by_number(tmp_path):
    columns = {role: str(n) for n, role in enumerate(RECORDS[0], 1)}
    assert rows_of(read_text(tmp_path, CLEAN.partition("\n")[2], columns=columns)) == EXPECTED


@pytest.mark.parametrize(
    "make",
    [
        lambda: b"x" * 20_000_000,
        lambda: (CLEAN + "x" * 2_000_000 + "\n" + CLEAN).encode(),
        lambda: gzip.compress(b"0\n" * 20_000_000),
        lambda: zipped({"a.csv": b"0\n" * 20_000_000}),
        lambda: workbook(Visits=[*sheet_rows(), *[[]] * 9000, [None] * 16_000 + ["stray"]]),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, make):
    with pytest.raises(DataError, match="limit"):
        read_text(tmp_path, make())


def test_line_numbers_and_encodings_hold_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "_BLOCK", 100)
    monkeypatch.setattr(encodings, "LONGEST_LINE", 200)
    text = "user,poi,time\n" + 'u,"a\nb",2024-01-01\n' * 50 + "u,Piñata,2024-01-02\nu,c,soon\n"
    with pytest.raises(DataError, match=r"(?s)1 of 52 rows.*line 103"):
        read_text(tmp_path, text.encode("cp1252"))
    log = read_text(tmp_path, text.encode("cp1252"), skip_bad_rows=True)
    assert list(log.places.ids) == ["a\nb", "Piñata"]


WORDS = st.text("abZ09 ,;|\"'é€-", min_size=1, max_size=6).filter(lambda t: t == t.strip())
MINUTES = st.integers(0, 500_000)
SPELLINGS = ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %B %Y, %H:%M:%S"]


@given(
    rows=st.lists(st.tuples(WORDS, WORDS, MINUTES), max_size=8),
    order=st.permutations(range(3)),
    dialect=st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    spelling=st.sampled_from(SPELLINGS),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_generated_logs_read_back(tmp_path_factory, rows, order, dialect, spelling, encoding):
    start = datetime(2024, 1, 13, tzinfo=UTC)  # the 13th settles which comes first
    rows = [(u, p, start + timedelta(minutes=m)) for u, p, m in [("u", "p", 0), *rows]]
    lines = [("User", "POI", "Time"), *((u, p, time.strftime(spelling)) for u, p, time in rows)]
    csv.writer(text := io.StringIO(), **dialect).writerows(
        [line[i] for i in order] for line in lines
    )
    log = read_text(tmp_path_factory.mktemp("logs"), text.getvalue().encode(encoding))
    assert rows_of(log, "user", "poi", "time") == sorted(rows, key=lambda row: row[2])


@pytest.mark.parametrize(
    ("file", "sizes", "first"),
    [
        ("plain.csv", [320, 4, 77], "2012-04-03T20:22:48Z"),
        ("foursquare_tsmc.txt", [3000, 695, 1805], "2012-04-03T18:00:00Z"),
        ("gowalla_snap.txt.gz", [3000, 58, 2084], "2009-08-01T17:50:28Z"),
        ("getnext.csv", [2000, 237, 1019], "2012-12-21T13:29:31Z"),
        ("recbole.inter", [3000, 695, 1805], "2012-04-03T18:00:00Z"),
    ],
)
def test_samples_of_the_public_layouts(real_log, file, sizes, first):
    log = real_log(f"formats/{file}")
    assert (list(log.sizes().values()), log.summary()["first"]) == (sizes, first)
    if sizes[1] == 695:
        assert rows_of(log, "category").count(("Café",)) == 18


def test_the_mcmg_authors_file(real_log):
    with pytest.raises(
        DataError, match="'Time', 'Date', 'Local_Time', 'time_sort', 'Local_Time_True'"
    ):
        real_log("formats/calgary.csv")
    log = nextpoi.read(REAL_DATA / "formats/calgary.csv", columns={"time": "Local_Time"}, utc=True)
    columns = "user", "poi", pl.col("time").dt.truncate("1m"), "tz_offset_min", "lat", "lon"
    clean = real_log("foursquare_calgary.parquet")
    assert sorted(rows_of(log, *columns)) == sorted(rows_of(clean, *columns))
