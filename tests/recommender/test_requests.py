import numpy as np
import polars as pl
import pytest

import nextpoi
from nextpoi.errors import DataError, OptionError
from tests.support import make_log, pois_of, train, walks

PLACES = {
    "007": {"lat": 35.68, "lon": 139.76, "category": "Café"},
    "7": {"lat": 35.69, "lon": 139.76, "category": "Bar"},
    "NA": {"lat": 35.9, "lon": 139.76, "category": "Café"},
    "home": {"lat": 35.68, "lon": 139.77, "category": "Home (private)"},
    "den": {"category": "Bar"},
}
# An hour apart from 09:00 on 1 January, Tokyo time.
VISITS = {
    "42": ["7", "007", "007", "007", "home", "home"],
    "bob": ["NA", "7", "007", "home", "den"],
    "cy": ["NA", "7", "007", "home"],
    "di": ["NA", "den"],
}


@pytest.fixture(scope="module")
def model():
    return train(walks(VISITS, PLACES), "frequent")


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, ["007", "home", "7", "NA"]),
        ({"k": 2}, ["007", "home"]),
        ({"new_only": True}, ["NA"]),
        ({"category": "CAFÉ"}, ["007", "NA"]),
        ({"category": ["Bar", "Café"], "k": 2}, ["007", "7"]),
        ({"only": [7, "NA", "den"]}, ["7", "NA"]),
        ({"exclude": "007", "k": 2}, ["home", "7"]),
        ({"only": np.array([7.0])}, ["7"]),
        ({"only": []}, []),
        ({"near": (35.69, 139.76), "within_km": 1.2}, ["007", "7"]),
        ({"at": "2024-01-01 09:00", "k": 1}, ["7"]),
        ({"at": "2024-01-01T01:00Z", "k": 1}, ["007"]),
        ({"at": "2024-01-01 01:00", "utc": True, "k": 1}, ["007"]),
    ],
)
def test_filters_act_before_the_cut(model, asked, expected):
    assert pois_of(model.recommend(42, **asked)) == expected


def test_private_places_are_offered_only_to_their_visitors(model):
    assert set(pois_of(model.recommend("stranger"))) == {"007", "7", "NA"}
    assert set(pois_of(model.recommend("di"))) == {"007", "7", "NA", "den"}
    assert "home" not in pois_of(model.recommend("42", at="2024-01-01 12:59"))
    everyone = model.recommend_all(progress=False)
    assert set(everyone.filter(poi="den")["user"]) == {"bob", "di"}


def test_the_threshold_is_an_option_and_places_can_be_marked_public():
    def offered(places, **options):
        return set(pois_of(train(walks(VISITS, places), "popular", **options).recommend("new")))

    assert offered(PLACES, min_visitors=2) == {"007", "7", "NA", "den"}
    assert offered(PLACES, min_visitors=0) == set(PLACES)
    assert "home" in offered(PLACES | {"home": PLACES["home"] | {"poi_public": True}})


@pytest.mark.parametrize(
    ("category", "private"),
    [
        *((name, True) for name in ("home", "Private", "Residential Building (Apartment / Condo)")),
        *(
            (name, True)
            for name in (
                "private_residence",
                "Apartment / Condo",
                "Residential Building Lobby",
                "Club (private) lounge",
                "HomeAddress",
                "Residential Buildings",
                "Community > Residential Building",
            )
        ),
        *((name, False) for name in ("Opera House", "Home Improvement", "Building")),
        *((name, False) for name in ("Furniture / Home Store", "Funeral Home", "Private School")),
    ],
)
def test_which_categories_are_private(category, private):
    log = walks(dict.fromkeys("uvw", "a"), {"a": {"category": category}})
    assert len(train(log, "popular").recommend("stranger")) == (0 if private else 1)


def test_a_history_in_each_form(model, tmp_path):
    pairs = [("NA", "2024-02-01 10:00"), ("NA", "2024-02-01 11:00"), ("7", "2024-02-01 12:00")]
    frame = pl.DataFrame(pairs, ["poi", "time"], orient="row")
    frame.write_csv(tmp_path / "history.csv")
    for history in (pairs, frame.to_dicts(), frame, tmp_path / "history.csv", ["NA", "NA", 7]):
        assert pois_of(model.recommend(history=history)) == ["NA", "7", "007"]
    assert model.recommend(history=pairs, at="2024-02-01T10:30+09:00").history_length == 1
    assert model.recommend(history=[]).history_length == 0


def test_a_history_adds_to_the_users_own_without_counting_twice(model):
    resent, new = ("7", "2024-01-01 09:00"), ("7", "2024-01-01 08:00")
    assert model.recommend("42", [resent]).history_length == 6
    assert model.recommend("42", [resent, resent, new]).history_length == 8
    assert model.recommend("42").history_length == 6


def test_a_history_of_several_users_needs_one_chosen(model):
    frame = pl.DataFrame({"user": ["x", "y", "y"], "poi": ["7", "NA", "NA"], "time": "2024-03-01"})
    assert model.recommend("y", frame).history_length == 2
    for user in (None, "z"):
        with pytest.raises(DataError, match="Choose one of them with --user"):
            model.recommend(user, frame)


def test_a_new_place_can_bring_its_position():
    nearby = train(walks(VISITS, PLACES), "nearby")
    visit = {"poi": "new", "time": "2024-02-01 10:00", "lat": 35.901, "lon": 139.76}
    assert pois_of(nearby.recommend(history=[visit], k=1)) == ["NA"]
    assert pois_of(nearby.recommend(history=["NA", "nowhere"], k=1)) == ["NA"]


def test_notes_say_what_was_unknown_or_assumed(model):
    answer = model.recommend("zed", [("moon", "2024-01-01")], at="2024-01-02", category="Gym")
    for expected in ("'zed' is not in", "'moon'", "'Gym'", "local to 'Asia/Tokyo'", "Only 0 of"):
        assert expected in " ".join(answer.notes)


def test_a_local_request_time_follows_the_user():
    places = {"nyc": {"lat": 40.7, "lon": -74.0}, "tokyo": PLACES["7"]}
    log = make_log([("u", "nyc", 20), ("u", "nyc", 22), ("u", "tokyo", 900)], places)
    assert train(log, "frequent").recommend("u", at="2024-01-01 16:00").history_length == 1


@pytest.mark.parametrize("time_given", [False, True])
def test_a_model_gets_the_request_time_only_if_trained_for_it(time_given):
    class Clock(nextpoi.Model):
        def fit(self, log, run):
            pass

        def score(self, queries):
            return np.full(
                (1, len(queries.places)), -1.0 if queries.at is None else queries.at_offset_min[0]
            )

    model = train(walks(VISITS, PLACES), Clock(), time_given=time_given)
    assert model.recommend("42", at="2024-06-01T00:00Z")[0].score == (540 if time_given else -1)
    assert model.recommend("42")[0].score == -1
    london = model.recommend("new", at="2024-06-01T00:00Z", near=(51.5, 0), within_km=20_000)
    assert london[0].score == (60 if time_given else -1)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"k": 0}, "k=0"),
        ({"near": (1, 2)}, "go together"),
        ({"near": (139, 35), "within_km": 1}, "latitude"),
        ({"near": (1, 2), "within_km": -1}, "above 0"),
        ({"at": "teatime"}, "not a time"),
        ({"nearr": 1}, "Did you mean 'near'"),
    ],
)
def test_bad_requests(model, asked, message):
    with pytest.raises(OptionError, match=message):
        model.recommend("42", **asked)


@pytest.mark.parametrize("name", ["mrhl", "frequent"])
def test_training_ends_knowing_the_newest_places(name):
    rows = [(f"u{n}", f"p{(n + hour) % 9}", hour) for n in range(9) for hour in range(60)]
    newest = [(f"u{n}", "opened today", 60 + hour) for n in range(3) for hour in range(8)]
    options = {"batch_size": 32} if name == "mrhl" else {}
    trained = train(make_log(rows + newest), name, options=options)
    assert pois_of(trained.recommend(history=["opened today"] * 3, k=1)) == ["opened today"]
    assert "opened today" in pois_of(trained.recommend("u8"))


def test_a_short_answer_gives_its_cause_and_a_slip_its_fix(city):
    model = train(city, "recent")
    far = model.recommend("u1", near=(10, 10), within_km=1)
    assert f"The filters pass 0 of the {model.public.sum()} public places" in far.notes[0]
    assert "are public" in model.recommend("u1", k=len(city.places)).notes[0]
    with pytest.raises(nextpoi.NextPoiError, match="Did you mean 'user'"):
        model.recommend(user_id="u1")
    assert model.update([{"user": 7, "poi": 1, "time": 1795000000000}]).new_users == 1
