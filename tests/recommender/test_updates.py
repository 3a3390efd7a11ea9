from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi import files
from nextpoi.errors import DataError, FileError
from nextpoi.models.mrhl.hypergraphs import Hypergraphs
from nextpoi.models.registry import MODELS
from nextpoi.reading.writing import log_to_frame
from tests.support import Backtrack, make_log, pois_of, quick, read_text, rows_of, train, walks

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
    is_built_in = isinstance(request.param, str)
    return train(
        halves[0], quick(request.param, epochs=1, patience=0) if is_built_in else request.param
    )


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
    moved = pl.DataFrame(
        {"poi": ["p3"], "lat": model.log.places.lat[:1], "lon": model.log.places.lon[:1] + 0.001}
    )
    for step in (
        lambda: model.update(halves[1]),
        lambda: model.forget("u5"),
        lambda: model.update(log_to_frame(halves[1]).head(1), pois=moved),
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


@pytest.mark.parametrize(("utc", "fix"), [(True, "Pass --utc again"), (False, "Leave out --utc")])
def test_a_file_is_not_taken_again_on_another_clock(tmp_path, utc, fix):
    log = read_text(tmp_path, "user,poi,time\nann,a,2024-01-01 10:00\n", utc=utc, timezone="+09:00")
    model, file = reloaded(train(log, "popular"), tmp_path / "model"), tmp_path / "visits.csv"
    with pytest.raises(DataError, match=fix):
        model.update(file, utc=not utc, timezone="+09:00")
    with pytest.raises(DataError, match=fix):
        model.update(nextpoi.read(file, utc=not utc))
    assert model.update(file, utc=utc).added_checkins == 0


def test_a_table_of_places_corrects_the_models_even_on_a_day_with_no_checkins(tmp_path):
    old = {"lat": 1.0, "lon": 1.0, "poi_name": "Old", "poi_public": True}
    model = train(walks({"ann": "abc"}, dict.fromkeys("abc", old)), "popular")
    (tmp_path / "quiet.csv").write_text("user,poi,time\n")
    (tmp_path / "places.csv").write_text("poi,lat,lon,name,public\na,2,3,New,\nb,,,,false\nz,,,,\n")
    done = model.update(tmp_path / "quiet.csv", pois=tmp_path / "places.csv")
    assert done.notes == ["Left out 1 listed places that have no check-in yet."]
    offered = [(p.poi, p.lat, p.name) for p in model.recommend("stranger")]
    assert offered == [("a", 2, "New"), ("c", 1, "Old")]


def test_forgetting_a_trained_user_leaves_neither_their_home_nor_their_times():
    places = {"pub": {"lat": 10.0, "lon": 10.0}, "cabin": {"lat": 60.0, "lon": 20.0}}
    log = walks({"ann": ["pub", "cabin", "pub"], "bob": ["pub"] * 3}, places)
    model = train(log, "mcmg", options=QUICK)
    number = model.log.places.ids.number("cabin")
    cabin = model.log.places.points[number]
    assert np.isclose(model.model.state()["regions.centres"], cabin).all(axis=1).any()
    model.forget("ann")
    state = model.model.state()
    assert not np.isclose(state["regions.centres"], cabin).all(axis=1).any()
    assert not state["places"][number].any()
    assert model.log.sequence.tolist() == [0, 1, 2]
    assert pois_of(model.recommend("bob", next_region=True)) == ["pub"]


def test_a_lock_that_never_clears_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SECONDS_TO_WAIT", 0.1)
    with ThreadPoolExecutor(1) as other, files.one_writer(tmp_path / "model"):
        waiting = other.submit(files.one_writer(tmp_path / "model").__enter__)
        with pytest.raises(FileError, match=r"delete .*\.model\.lock"):
            waiting.result()


def test_local_times_at_a_known_place_need_no_coordinates_again(tmp_path):
    model = train(
        read_text(tmp_path, "user,poi,time,lat,lon\nann,a,2024-01-01 10:00,35.7,139.7\n"), "popular"
    )
    (tmp_path / "more.csv").write_text("user,poi,time\nann,a,2024-01-01 10:00\n")
    assert model.update(tmp_path / "more.csv").already_held == 1
