"""Each question on a log small enough to check by hand."""

import json

import pytest

import nextpoi
from tests.conftest import REAL_DATA
from tests.support import make_log, read_text, walks

# Four regions on a line, at 0, 1, 3 and 7 tenths of a degree north.
LAT = {"A": 0.0, "B": 0.1, "C": 0.3, "D": 0.7}


def analyse(**days):
    """A place is written as its region and category, such as `Bbar` or `Bbar2`; `|` ends a day."""
    rows = [
        (user, poi, 24 * day + 8 + hour)
        for user, text in days.items()
        for day, pois in enumerate(text.split("|"))
        for hour, poi in enumerate(pois.split())
    ]
    places = {
        poi: {"region": poi[0], "category": poi[1:4], "lat": 10 + LAT[poi[0]], "lon": 5.0}
        for _, poi, _ in rows
    }
    return nextpoi.regions(make_log(rows, places, timezone="UTC"))


def test_regions_per_user_and_the_share_in_the_frequent_one():
    found = analyse(ann="Abar Abar Abar Bbar", bob="Cbar Cbar")
    assert found.regions_per_user == 1.5
    assert found.frequent_share_per_user == (3 / 4 + 1) / 2
    assert found.overall.in_frequent_region == 5 / 6
    assert [(r.region, r.checkins, r.frequent_for) for r in found.regions] == [
        ("A", 3, 1),
        ("B", 1, 0),
        ("C", 2, 1),
    ]


@pytest.mark.parametrize(
    ("at_home", "others_there", "reason"),
    [
        ("Agym Agym Agym", "Bbar", "unsatisfied_need"),
        ("Abar Agym Agym", "Bbar", "unpopular_category"),
        ("Abar Abar2 Abar3", "Bbar", "unpopular_poi"),
        ("Abar Abar Agym", "Bbar", "other"),
    ],
)
def test_why_a_user_checks_in_outside_their_frequent_region(at_home, others_there, reason):
    reasons = analyse(ann=f"{at_home} Bbar", bob=others_there).overall.reasons
    assert reasons == dict.fromkeys(reasons, 0) | {reason: 1}


def test_only_pairs_on_one_day_of_one_user_can_cross():
    found = analyse(ann="Abar Abar Bbar | Cbar Cbar", bob="Dbar")
    assert (found.overall.pairs, found.overall.crossing) == (3, 1 / 3)
    assert [(f.origin, f.destination, f.moves) for f in found.flows] == [("A", "B", 1)]


def test_crossings_by_the_distance_rank_of_the_next_region():
    # From A, B is nearest; from B, C is second; from C, D is third; from D, A is third.
    found = analyse(ann="Abar Bbar Cbar Dbar Abar").overall
    assert found.by_distance_rank == [0.25, 0.25, 0.5]
    assert found.to_two_nearest == 0.5


def test_crossings_by_the_popularity_of_the_next_category():
    crowd = "|".join(["Abar"] * 9 + ["Bbar"] * 6 + ["Cbar"] * 3)
    found = analyse(ann="Bgym Abar | Agym Cbar | Agym Dbar | Agym Bgym", crowd=crowd).overall
    # Bars rank A, B, C, D. Gyms rank A, with 3, above B, with 2.
    assert found.by_category_rank == [0.25, 0.25, 0.25, 0.25]
    assert (found.to_most_popular, found.to_three_most_popular) == (0.25, 0.75)


def test_crossings_between_frequent_and_infrequent_regions():
    kinds = analyse(ann="Abar Abar Bbar Cbar Abar Bbar").overall.kinds
    assert kinds == {
        "frequent_to_infrequent": 0.5,
        "infrequent_to_frequent": 0.25,
        "infrequent_to_infrequent": 0.25,
    }


def test_by_hour():
    by_hour = analyse(ann="Abar Bgym | Abar Abar").by_hour
    assert [(h.checkins, h.in_frequent_region, h.crossing) for h in by_hour[7:10]] == [
        (0, None, None),
        (2, 1.0, None),
        (2, 0.5, 0.5),
    ]
    assert by_hour[9].reasons["unsatisfied_need"] == 1


def test_the_category_mix():
    mix = analyse(ann="Abar Abar Abar Agym Bgym").category_mix
    assert [(m.category, m.frequent, m.infrequent) for m in mix] == [
        ("bar", 0.75, 0),
        ("gym", 0.25, 1),
    ]


def test_questions_without_their_data_have_no_answer_and_say_why():
    found = nextpoi.regions(walks({"ann": "aabx"}, {"a": {"region": "n"}, "b": {"region": "s"}}))
    assert found.overall.crossing == 0.5
    assert (found.overall.to_two_nearest, found.overall.to_most_popular) == (None, None)
    for cause in ("no categories", "no coordinates", "Left out 1 check-ins"):
        assert cause in " ".join(found.notes)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["users"] == 1


def test_a_region_that_is_one_home_does_not_give_it_away():
    places = {"home": {"lat": 10, "lon": 10}, "pub": {"lat": 20, "lon": 20}}
    log = walks({"ann": ["home", "pub"], "bob": ["pub"], "cy": ["pub"]}, places)
    assert {r.lat and round(r.lat) for r in nextpoi.regions(log).regions} == {None, 20}


@pytest.mark.usefixtures("real_log")
def test_the_authors_regions_for_calgary_give_the_reference_figures():
    reading = {"columns": {"time": "Local_Time"}, "utc": True}
    found = nextpoi.regions(nextpoi.read(REAL_DATA / "formats" / "calgary.csv", **reading))
    assert round(found.regions_per_user, 1) == 3.9
    expected = [66, 36, 25, 9, 31, 35, 46, 52, 81, 49, 34, 17]
    assert [round(100 * share) for share in found.to_frame()["share"]] == pytest.approx(
        expected, abs=1
    )


def test_what_was_done_to_a_logs_own_regions_is_told():
    rows = [("u", "a", 0, "North"), ("v", "a", 1, "South"), ("v", "b", 2, None)]
    log = make_log(rows, {poi: {"lat": 10.0, "lon": 5.0} for poi in "ab"}, extra=["region"])
    notes = " ".join(nextpoi.regions(log).notes)
    assert "1 places are in several regions" in notes
    assert "1 places have no region" in notes


def test_a_layout_with_misleading_times_says_how_to_read_it(tmp_path):
    header = "User_id,POI_id,L1_Category,Local_Time,Local_Time_True\n"
    text, advice = header + "1,a,Bar,2012-05-01 20:00,2012-05-01 14:00\n", "time=Local_Time --utc"
    with pytest.raises(nextpoi.NextPoiError, match=advice):
        read_text(tmp_path, text)
    logs = (read_text(tmp_path, text, columns={"time": "Local_Time"}, utc=u) for u in (False, True))
    assert [advice in " ".join(log.source.notes) for log in logs] == [True, False]
