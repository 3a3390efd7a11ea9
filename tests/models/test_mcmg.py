from dataclasses import replace

import numpy as np
import pytest

import nextpoi
from nextpoi.data.queries import Queries
from nextpoi.data.regions import Regions
from nextpoi.errors import OptionError
from nextpoi.models.mcmg.days import days_of
from nextpoi.models.mcmg.graph import transition_graph
from tests.support import evaluate, make_log, train, walks

# Two towns 111 km apart, each with a bar and a gym 1.1 km apart.
TOWNS = {
    "a": {"lat": 10.0, "lon": 5.0, "category": "bar", "region": "south"},
    "b": {"lat": 10.01, "lon": 5.0, "category": "gym", "region": "south"},
    "x": {"lat": 11.0, "lon": 5.0, "category": "bar", "region": "north"},
    "y": {"lat": 11.01, "lon": 5.0, "category": "gym", "region": "north"},
}
QUICK = nextpoi.MCMG(epochs=2, patience=0)


def days_before(log, rows, **options):
    queries = Queries.before(log, np.array(rows))
    return days_of(queries, Regions.fit(log.places), nextpoi.MCMG(**options).options)


def test_the_graph_averages_a_place_with_those_that_precede_it_on_a_day():
    rows = [("ann", poi, hour) for poi, hour in zip("abab", (1, 2, 3, 4), strict=True)]
    log = make_log([*rows, ("ann", "c", 30), ("bob", "c", 1), ("bob", "b", 2)])
    expected = [[1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3], [0, 0, 1]]
    np.testing.assert_allclose(transition_graph(log).toarray(), expected, 1e-6)


def test_the_input_is_the_local_day_of_the_latest_checkin():
    rows = [("ann", poi, hour) for poi, hour in zip("yabxa", (14, 16, 23, 25, 60), strict=True)]
    days = days_before(make_log(rows, TOWNS, timezone="+09:00"), [4], farthest_km=100)
    assert days.hour.tolist() == [1, 8, 10]
    assert days.position.tolist() == [0, 1, 2]
    assert days.km.tolist() == [0, 2, 100]
    assert days.region_km.tolist() == [0, 0, 100]


@pytest.mark.parametrize(("history", "crosses"), [("a", False), ("ab", False), ("axb", True)])
def test_the_group_of_a_query_depends_on_its_history_alone(history, crosses):
    for target in TOWNS:
        log = walks({"ann": history + target + "xa"}, TOWNS)
        assert days_before(log, [len(history)]).crosses.tolist() == [crosses]


def test_no_target_changes_the_weights_that_a_trained_model_gives_a_query(city):
    model, rows = train(city, QUICK), np.arange(1, 400)
    log, scorer = model.log, model.model._scorer
    rows = rows[log.position[rows] > 0]
    _, weights = scorer.states(Queries.before(log, rows))
    assert len(weights[0].unique()) == 2
    for query, row in enumerate(rows[:60]):
        poi = log.checkins.poi.copy()
        poi[row:] = (poi[row:] + 101) % len(log.places)
        altered = replace(log, checkins=replace(log.checkins, poi=poi))
        assert scorer.states(Queries.before(altered, rows[[query]]))[1].equal(weights[:, [query]])


@pytest.fixture(scope="module")
def commuters():
    """Bar and gym alternate, and everyone keeps to one town."""
    rows = [
        (f"u{user}", "abxy"[user % 2 * 2 + step % 2], 24 * day + 8 + step)
        for user in range(20)
        for day in range(10)
        for step in range(4)
    ]
    return make_log(rows, TOWNS, timezone="UTC")


def test_it_recommends_the_next_category_and_region(commuters, tmp_path):
    train(commuters, nextpoi.MCMG(epochs=40, patience=0)).save(tmp_path / "model")
    model, both = nextpoi.load(tmp_path / "model"), {"next_category": True, "next_region": True}
    answer = model.recommend(history=[("x", "2024-03-01 08:00Z")], **both)
    assert [likely.category for likely in answer.next_category] == ["gym", "bar"]
    north, south = answer.next_region
    assert (north.region, north.lat) == ("north", pytest.approx(11.005))
    assert north.probability > 0.9
    assert north.probability + south.probability == pytest.approx(1)

    new_bar = {"poi": "z", "time": "2024-03-01 08:00Z", "lat": 10.1, "lon": 5, "category": "bar"}
    assert model.recommend(history=[new_bar], **both).next_region[0].region == "south"
    assert model.recommend("stranger", **both).next_region[0].probability == pytest.approx(0.5)


def test_evaluation_scores_the_sides_and_splits_by_group(commuters, city):
    result = evaluate(commuters, "mcmg", protocol="daily", options={"epochs": 40, "patience": 0})[
        "mcmg"
    ]
    assert [result.sides[side].metrics["recall@1"] for side in ("region", "category")] == [1, 1]
    assert (result.same_region.targets, result.cross_region.targets) == (60, 0)

    evaluation = evaluate(city, [QUICK, "recent"], seeds=2)
    for result in evaluation.results:
        groups = result.same_region, result.cross_region
        weighed = sum(group.targets * group.metrics["mrr"] for group in groups)
        assert weighed / evaluation.targets == pytest.approx(result.metrics["mrr"])
    same, cross = evaluation["mcmg"].channel_weights.values()
    assert same != cross
    assert sum(same.values()) == pytest.approx(1)
    assert not evaluation["recent"].sides


@pytest.mark.parametrize("kind", ["shared", "equal"])
def test_both_groups_can_share_their_weights(city, kind):
    trained = train(city, QUICK, options={"channel_weights": kind})
    same, cross = trained.training.channel_weights.values()
    assert same == cross
    assert (len(set(same.values())) == 1) == (kind == "equal")


def test_it_runs_without_a_channel_that_the_log_lacks_and_says_so(tmp_path):
    visits = {"ann": "abxy" * 3, "bob": "yxba" * 3}
    located = {poi: {"lat": about["lat"], "lon": 5.0} for poi, about in TOWNS.items()}
    model = train(walks(visits, located), QUICK)
    assert "runs without its category channel" in " ".join(model.training.notes)
    assert list(model.training.channel_weights["same-region"]) == ["location", "region"]
    with pytest.raises(OptionError, match="does not predict the next category"):
        model.recommend("ann", next_category=True)

    bare = train(walks(visits), QUICK)
    assert "runs without its region channel" in " ".join(bare.training.notes)
    bare.save(tmp_path / "model")
    assert nextpoi.load(tmp_path / "model").recommend("ann") == bare.recommend("ann")


def test_heads_must_divide_the_width():
    with pytest.raises(OptionError, match="must divide"):
        nextpoi.MCMG(heads=7)


def test_a_target_without_a_category_is_left_out_of_that_score(city):
    codes = np.where(np.arange(len(city.places)) % 2, city.places.category.codes, -1)
    places = replace(city.places, category=replace(city.places.category, codes=codes))
    evaluation = evaluate(replace(city, places=places), QUICK)
    category = evaluation["mcmg"].sides["category"]
    assert 0 < category.targets < evaluation.targets
    assert category.metrics["recall@20"] == 1


def test_a_region_of_private_places_is_named_only_to_their_visitors():
    model = train(walks({"ann": "axa", "bob": "aa", "cy": "aa"}, TOWNS), QUICK)
    for user, regions in (("ann", {"south", "north"}), ("bob", {"south"})):
        assert {r.region for r in model.recommend(user, next_region=True).next_region} == regions
