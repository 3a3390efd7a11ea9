import polars as pl
import pytest

from nextpoi.errors import DataError
from tests.support import make_log, rows_of


def test_a_place_takes_its_earliest_known_values():
    rows = [
        ("u", "a", 2, 3.0, 3.0, "Late"),
        ("u", "a", 1, 2.0, 2.0, None),
        ("u", "a", 0, 0.0, 0.0, None),
    ]
    log = make_log(rows, extra=["lat", "lon", "category"])
    assert set(rows_of(log, "lat", "category")) == {(2.0, "Late")}


def test_a_table_of_places_comes_first_and_gaps_are_reported():
    places = pl.DataFrame({"id": ["a", "z"], "kind": ["Bar", "Gym"], "public": [True, True]})
    rows = [("u", "a", 0, "Old"), ("u", "b", 1, "Shop")]
    log = make_log(rows, extra=["category"], pois=places, columns={"category": "kind"})
    assert rows_of(log, "category", "poi_public") == [("Bar", True), ("Shop", False)]
    assert "1 of 2 places are not in the table" in repr(log)
    with pytest.raises(DataError, match="no column 'sort'"):
        make_log(rows, extra=["category"], pois=places, columns={"category": "sort"})


def test_a_home_stays_a_home_whatever_else_it_is_called():
    places = pl.DataFrame({"poi": ["a"], "category": ["Building"]})
    log = make_log(
        [("u", "a", 0, "Building"), ("u", "a", 1, "Home")], extra=["category"], pois=places
    )
    assert log.places.category[0] == "Home"


@pytest.mark.parametrize("position", [(0.0, 0.0), (-1.0, -1.0), (-999.0, -999.0), (None, 5.0)])
def test_a_placeholder_position_is_missing(position):
    log = make_log([("u", "a", 0, *position), ("u", "b", 1, 1.0, 2.0)], extra=["lat", "lon"])
    assert rows_of(log, "lat", "lon") == [(None, None), (1, 2)]


@pytest.mark.parametrize(("lat", "lon"), [(40.7, -74.0), (48.85, 2.35), (35.7, 139.7)])
def test_swapped_coordinates_are_named_and_cannot_be_skipped(lat, lon):
    rows = [("u", f"p{n}", n, lon + n / 1000, lat) for n in range(9)] + [("u", "x", 0, None, None)]
    with pytest.raises(DataError, match="swapped"):
        make_log(rows, extra=["lat", "lon"], skip_bad_rows=True)
    log = make_log(rows, extra=["lat", "lon"], columns={"lat": "lon", "lon": "lat"})
    assert log.places.lat[0] == lat


def test_a_public_checkin_does_not_make_its_place_public():
    assert not make_log([("u", "home", 0, True)], extra=["public"]).places.marked_public.any()


def test_users_names_are_not_taken_for_places_names():
    visits = [("1", "a", 0), ("1", "b", 1), ("2", "a", 2), ("2", "b", 3)]
    of_people = make_log([(*row, f"Person {row[0]}") for row in visits], extra=["name"])
    of_places = make_log([(*row, f"Place {row[1]}") for row in visits], extra=["name"])
    assert of_people.places.name[0] is None
    assert "goes with users" in repr(of_people)
    assert (
        make_log(
            [("1", "a", 0, "Person 1"), ("2", "b", 0, "Person 2")], extra=["name"]
        ).places.name[0]
        is None
    )
    assert of_places.places.name[0] == "Place a"
