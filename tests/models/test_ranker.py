import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.models.ranker.habits import LATEST_CHECKINS
from tests.support import evaluate, make_log, pois_of, train, walks


@pytest.fixture(scope="module")
def town():
    return nextpoi.simulate(checkins=12_000, users=120, pois=1500, seed=2)


@pytest.fixture(scope="module")
def ranker(town):
    return train(town, "ranker")


@pytest.fixture(scope="module")
def counter(town):
    """It scores every place, so it tells which ones a filter lets through."""
    return train(town, "frequent")


@pytest.fixture(scope="module")
def by_the_clock():
    """Bakeries in the morning and bars at night, in no order that a history could tell."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"{'bar' if night else 'bakery'}{user % 3}", 24 * day + (22 if night else 8))
        for user in range(60)
        for day, night in enumerate(rng.random(40) < 0.5)
    ]
    return train(make_log(rows), "ranker")


def test_one_model_serves_requests_with_and_without_a_time(by_the_clock):
    morning, night, blind = (
        by_the_clock.recommend("u0", at=at)[0]
        for at in ("2024-02-10 08:00", "2024-02-10 22:00", None)
    )
    assert (morning.poi, night.poi) == ("bakery0", "bar0")
    assert min(morning.score, night.score) > 0.9
    assert 0.4 < blind.score < 0.65


def test_someone_with_no_history_gets_what_is_popular_now(by_the_clock):
    for hour, kind in (("08", "bakery"), ("22", "bar")):
        answer = by_the_clock.recommend("stranger", at=f"2024-02-10 {hour}:00", k=3)
        assert sorted(pois_of(answer)) == [f"{kind}{n}" for n in range(3)]


def test_someone_with_no_history_gets_what_is_popular_here(ranker, counter, town):
    here = {"near": (town.places.lat[700], town.places.lon[700]), "within_km": 1.5}
    popular = pois_of(counter.recommend("stranger", k=10, **here))
    assert len(set(pois_of(ranker.recommend("stranger", k=5, **here))) & set(popular)) >= 4


@given(
    user=st.sampled_from(["u0", "u7", "u50", "stranger"]),
    k=st.sampled_from([1, 10, 70, 2000]),
    centre=st.none() | st.integers(0, 1499),
    category=st.none() | st.sampled_from(["Park", "Home (private)"]),
    only=st.none() | st.lists(st.integers(0, 1499), max_size=30),
    new_only=st.booleans(),
)
def test_a_filter_gets_k_places_whenever_k_exist(
    ranker, counter, town, user, k, centre, category, only, new_only
):
    asked = {"category": category, "only": only and [f"p{n}" for n in only], "new_only": new_only}
    if centre is not None:
        asked |= {"near": (town.places.lat[centre], town.places.lon[centre]), "within_km": 1}
    eligible = set(pois_of(counter.recommend(user, k=2000, **asked)))
    answer = ranker.recommend(user, k=k, **asked)
    assert len(set(pois_of(answer))) == min(k, len(eligible))
    assert set(pois_of(answer)) <= eligible
    assert all(place.score > 0 for place in answer)
    assert sum(place.score for place in answer) <= 1 + 1e-6


def test_a_filter_does_not_change_the_chance_of_a_likely_place(ranker):
    for place in ranker.recommend("u7", k=15):
        assert ranker.recommend("u7", only=place.poi)[0].score == place.score


def test_a_place_from_long_ago_is_still_the_users_own(ranker):
    history = ["attic", *["p1", "p2"] * LATEST_CHECKINS]
    assert pois_of(ranker.recommend(history=history, only="attic")) == ["attic"]
    assert not ranker.recommend(history=history, only="attic", new_only=True)


def test_a_favourite_outlasts_hundreds_of_other_places(ranker):
    history = ["p700"] * 300 + [f"p{n}" for n in range(600)]
    assert (
        "300 times" in ranker.recommend(history=history, only="p700", explain=True)[0].explanation
    )


@pytest.mark.parametrize("time_given", [False, True])
def test_it_beats_counting_and_its_scores_are_calibrated(town, time_given):
    ranker, *counters = evaluate(town, "ranker,frequent,recent", time_given=time_given).results
    for metric in ("recall@1", "recall@10", "mrr"):
        assert ranker.metrics[metric] > max(result.metrics[metric] for result in counters)
    assert 0 < ranker.calibration["error@10"] < 0.01
    assert 0 < ranker.calibration["error@1"] < 0.06


@pytest.mark.parametrize(
    "visits",
    [{"ann": "aa"}, {"ann": "ab"}, {"ann": "abcdefg", "bob": "x"}, {"ann": "a" * 300, "bob": "aa"}],
    ids=["one place", "one move", "never back", "never away"],
)
def test_the_smallest_logs_need_no_option(visits):
    answer = train(walks(visits), "ranker").recommend("ann", explain=True)
    assert set(pois_of(answer)) == set(visits["ann"])
    assert 0 < sum(place.score for place in answer) <= 1


def test_a_few_hundred_bare_rows_are_enough_to_learn_an_order():
    log = walks({f"u{n}": [f"p{n + step % 4}" for step in range(50)] for n in range(6)})
    assert evaluate(log, "ranker")["ranker"].metrics["recall@1"] > 0.9


def test_serving_does_not_load_pytorch(ranker, tmp_path):
    ranker.save(tmp_path / "model")
    script = (
        "import sys, nextpoi; nextpoi.load(sys.argv[1]).recommend('u1', explain=True);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"]).returncode == 0


@pytest.mark.parametrize("protocol", ["timeline", "per-user"])
def test_it_beats_counting_on_calgary(real_log, protocol):
    log = real_log("foursquare_calgary.parquet")
    ranker, *counters = evaluate(
        log, "ranker,frequent,recent", protocol=protocol, part="validation"
    ).results
    for metric in ("recall@1", "recall@10", "mrr"):
        assert ranker.metrics[metric] > max(result.metrics[metric] for result in counters)
