from collections import Counter
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.errors import DataError
from nextpoi.models.mrhl.hypergraphs import Hypergraphs
from nextpoi.models.registry import MODELS
from nextpoi.reading.writing import log_to_frame
from tests.support import Backtrack, make_log, pois_of, read_text, rows_of, train, walks

ROWS = st.lists(
    st.tuples(st.sampled_from("uvw"), st.sampled_from("abc"), st.integers(0, 3)), min_size=1
)
QUICK = {"mrhl": {"epochs": 2, "patience": 0}, "mcmg": {"epochs": 2, "patience": 0}}


def everything(model):
    return model.recommend_all(at="2025-01-02T12:00Z", progress=False).sort("user", "rank")


@pytest.fixture(scope="module")
def halves(city):
    """The second half has later rows, late ones, new users and new places."""
    is_later = (city.sequence > 3000) | (city.sequence % 9 == 0) | (city.user < 3)
    is_later |= city.checkins.poi % 20 == 0
    return city.where(~is_later), city.where(is_later)


@pytest.fixture(scope="module", params=[*MODELS, Backtrack()], ids=[*MODELS, "own"])
def trained(request, halves):
    return train(halves[0], request.param, options=QUICK)


@pytest.fixture
def model(trained):
    return deepcopy(trained)


def reloaded(model, path):
    model.save(path)
    return nextpoi.load(path, model=None if model.model.name in MODELS else Backtrack)


@given(held=ROWS, sent=ROWS)
def test_each_checkin_keeps_the_larger_of_its_multiplicities(held, sent):
    model, columns = train(make_log(held), "popular"), ("user", "poi", "time")
    expected = Counter(rows_of(make_log(held), *columns)) | Counter(
        rows_of(make_log(sent), *columns)
    )
    assert model.update(make_log(sent)).added_checkins == expected.total() - len(held)
    assert Counter(rows_of(model.log, *columns)) == expected
    assert (np.diff(model.log.checkins.time)[np.diff(model.log.user) == 0] >= 0).all()


def test_an_update_lasts_and_sending_it_again_changes_nothing(model, halves, city, tmp_path):
    before, done = everything(model), model.update(halves[1])
    assert model.log.sizes() == city.sizes()
    assert (done.added_checkins, done.already_held) == (len(halves[1]), 0)
    assert done.new_users >= 3
    assert done.new_pois >= 10
    assert not everything(model).equals(before)
    again = reloaded(model, tmp_path / "once")
    assert everything(again).equals(everything(model))
    assert again.update(log_to_frame(halves[1])).added_checkins == 0
    assert everything(reloaded(again, tmp_path / "twice")).equals(everything(model))


@pytest.mark.parametrize("name", ["ranker", "frequent", "nearby"])
def test_updating_and_forgetting_give_the_statistics_of_a_rebuild(name, halves, city):
    model = train(halves[0], name)

    def check_against(log):
        rebuilt = train(log, name)
        if name == "ranker":  # the same weights, on counts made from scratch
            rebuilt.model.restore(model.model.state(), "cpu")
        for user in list(log.users)[::7]:
            ours, theirs = (m.recommend(user, k=len(city.places)) for m in (model, rebuilt))
            assert {p.poi: p.score for p in ours} == pytest.approx(
                {p.poi: p.score for p in theirs}, 1e-4
            )

    model.update(halves[1])
    check_against(city)
    model.forget("u5")
    check_against(city.where(city.user != city.users.number("u5")))


def test_mrhl_updates_its_hypergraphs_to_those_of_a_rebuild(halves, tmp_path):
    options = nextpoi.MRHL(epochs=1, patience=0, max_pairs_per_user=2000, max_neighbours=20)
    model = reloaded(train(halves[0], options), tmp_path / "model")
    for step in (
        lambda: model.update(halves[1]),
        lambda: model.forget("u5"),
        lambda: model.forget("u1"),
    ):
        step()
        rebuilt = Hypergraphs.of(model.log, options.options, []).views
        for name, matrix in model.model._scorer.graphs.views.items():
            np.testing.assert_array_equal(matrix.toarray(), rebuilt[name].toarray(), name)
            assert matrix.nnz == rebuilt[name].nnz


@pytest.mark.parametrize("name", ["ranker", "mrhl"])
def test_a_new_place_is_recommended_at_once(name, city):
    model = train(city, name, options=QUICK)
    visits = [
        (f"new{n}", poi, 9000 + hour)
        for n in range(4)
        for hour, poi in enumerate(["p1", "fair"] * 30)
    ]
    model.update(make_log(visits))
    assert pois_of(model.recommend("u1", only="fair")) == ["fair"]
    if name == "ranker":
        assert "fair" in pois_of(model.recommend("new0", k=2))


def test_forgetting_leaves_no_trace_in_the_file(model, tmp_path):
    before = everything(model)
    home = {"lat": 36.123456, "lon": 139.654321, "category": "Secret lair", "name": "Zelda's loft"}
    rows = [("zelda", poi, 8000 + hour) for hour, poi in enumerate(["hideout", "p1", "hideout"])]
    model.update(make_log(rows, {"hideout": home}))
    traces = [
        b"zelda",
        b"hideout",
        b"Secret lair",
        b"Zelda's loft",
        np.float64(home["lat"]).tobytes(),
    ]
    model.save(tmp_path / "model")
    assert all(trace in (tmp_path / "model").read_bytes() for trace in traces)

    done = model.forget("zelda")
    assert (done.removed_checkins, done.removed_pois) == (3, 1)
    assert ("Until retraining" in done.notes[0]) == (model.model.learned is not None)
    model = reloaded(model, tmp_path / "model")
    assert not any(trace in (tmp_path / "model").read_bytes() for trace in traces)
    assert model.recommend("zelda").unknown_user
    assert everything(model).equals(before)


def test_a_forgotten_place_is_never_offered_and_its_user_can_come_back():
    model = train(walks({"ann": "ab", "bob": "bc"}), "popular", min_visitors=0)
    model.forget("ann")
    assert pois_of(model.recommend("")) == ["b", "c"]
    model.update(walks({"ann": "aaa"}))
    assert model.recommend_all(k=1, progress=False).select("user", "poi").rows() == [
        ("bob", "a"),
        ("ann", "a"),
    ]
    model.forget("ann")
    with pytest.raises(DataError, match="only user"):
        model.forget("bob")


def test_the_private_place_rule_follows_updates():
    model = train(
        walks({"ann": "ab", "bob": "ab", "cy": "b"}, {"b": {"category": "Bar"}}), "popular"
    )
    assert pois_of(model.recommend("stranger")) == ["b"]
    model.update(
        walks({"di": "ab"}, {"b": {"category": "Home (private)"}, "a": {"lat": 1, "lon": 2}})
    )
    [offered] = model.recommend("stranger")
    assert (offered.poi, offered.lat) == ("a", 1)
    model.forget("ann")
    assert not model.recommend("stranger")


def test_a_file_that_was_read_as_utc_is_not_taken_again_as_local(tmp_path):
    log = read_text(
        tmp_path, "user,poi,time,lat,lon\nann,a,2024-01-01 10:00,35.7,139.7\n", utc=True
    )
    model = reloaded(train(log, "popular"), tmp_path / "model")
    with pytest.raises(DataError, match="Pass --utc again"):
        model.update(tmp_path / "visits.csv")
    assert model.update(tmp_path / "visits.csv", utc=True).added_checkins == 0


def test_local_times_at_a_known_place_need_no_coordinates_again(tmp_path):
    model = train(
        read_text(tmp_path, "user,poi,time,lat,lon\nann,a,2024-01-01 10:00,35.7,139.7\n"), "popular"
    )
    (tmp_path / "more.csv").write_text("user,poi,time\nann,a,2024-01-01 10:00\n")
    assert model.update(tmp_path / "more.csv").already_held == 1
