"""What every model must do. Each registered model, and one of a user's own, runs all of it."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

import nextpoi
from nextpoi.data.clock import DAY
from nextpoi.data.log import Checkins, Part
from nextpoi.data.queries import Queries
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.protocols import PerUser
from nextpoi.models.registry import MODELS
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import target_ranks, top_places
from tests.models import patterns
from tests.support import Backtrack, evaluate, pois_of, quick, train


@pytest.fixture(scope="module", params=[*MODELS, "backtrack"])
def model(request):
    return quick(request.param) if request.param in MODELS else Backtrack()


@pytest.fixture(scope="module")
def split(city):
    return PerUser().split(city)


def fit(model, split, seed=0):
    fresh = deepcopy(model)
    fit_on_split(fresh, split, Settings(seed=seed), Progress())
    return fresh


@pytest.fixture(scope="module")
def fitted(model, split):
    return fit(model, split)


@pytest.fixture(scope="module")
def recommender(model, city):
    return train(city, model)


def scrambled(log, rows, keeping_time_of=()):
    old = log.checkins
    moved = rows & ~np.isin(np.arange(len(log)), keeping_time_of)
    checkins = Checkins(
        np.where(
            rows,
            np.random.default_rng(0).integers(len(log.places), size=len(log), dtype=np.int32),
            old.poi,
        ),
        old.time + moved * 400 * DAY,
        np.where(rows, 0, old.offset_min),
        np.where(rows, len(log.zones), old.zone),
    )
    return replace(log, checkins=checkins, zones=log.zones.extended(["UTC"]))


def test_learns_a_planted_pattern(model):
    make, metric = patterns.SUITS[model.name]
    long_enough = {"epochs": 8, "patience": 0, "batch_size": 128} | patterns.TO_LEARN.get(
        model.name, {}
    )
    learner = quick(model.name, **long_enough) if model.name in MODELS else model
    assert evaluate(make(), learner, protocol="per-user")[model.name].metrics[metric] > 0.8


def test_scores_near_chance_on_noise(model):
    evaluation = evaluate(patterns.noise(), model, protocol="per-user")
    chance = 10 / patterns.POIS
    error = np.sqrt(chance * (1 - chance) / evaluation.targets)
    assert evaluation[model.name].metrics["recall@10"] < chance + 3 * error


@pytest.mark.parametrize("time_given", [False, True])
def test_the_target_and_later_checkins_change_no_score(fitted, split, time_given):
    log = split.log
    for row in split.targets(Part.TEST)[::40]:
        before = Queries.before(log, np.array([row]), time_given=time_given)
        later = scrambled(log, log.sequence >= log.sequence[row], keeping_time_of=row)
        after = Queries.before(later, np.array([row]), time_given=time_given)
        np.testing.assert_equal(after.at_offset_min, before.at_offset_min)
        np.testing.assert_equal(
            *(list(top_places(fitted, replace(q, k=len(log.places)))) for q in (after, before))
        )


def test_scrambling_the_test_part_changes_no_weight(model, fitted, split):
    other = replace(split, log=scrambled(split.log, split.part == Part.TEST)).renumbered()
    assert other.fingerprint != split.fingerprint
    np.testing.assert_equal(fit(model, other).state(), fitted.state())


def test_batch_size_changes_no_rank(fitted, split):
    rows = split.targets(Part.TEST)
    queries, targets = split.queries(rows), split.log.checkins.poi[rows]
    whole = target_ranks(fitted, queries, targets, batch_size=len(rows))
    for size in (1, 7):
        np.testing.assert_array_equal(target_ranks(fitted, queries, targets, size), whole)


def test_ranks_describe_what_is_served(fitted, split):
    rows = split.targets(Part.TEST)
    queries, targets = split.queries(rows), split.log.checkins.poi[rows]
    ranks = target_ranks(fitted, queries, targets)
    assert (ranks <= queries.k).any()
    for batch, top in top_places(fitted, queries):
        for query, (rank, target) in enumerate(zip(ranks[batch], targets[batch], strict=True)):
            assert rank > queries.k or target in top.poi[top.query == query][: int(rank)]


def test_the_same_seed_gives_the_same_weights(model, fitted, split):
    np.testing.assert_equal(fit(model, split).state(), fitted.state())


def test_a_reloaded_model_recommends_the_same(recommender, tmp_path):
    recommender.save(tmp_path / "city.nextpoi")
    own = None if recommender.model.name in MODELS else type(recommender.model)
    loaded = nextpoi.load(tmp_path / "city.nextpoi", model=own)
    assert loaded.model.options == recommender.model.options
    assert loaded.recommend("u3") == recommender.recommend("u3")
    assert loaded.recommend_all(progress=False).equals(recommender.recommend_all(progress=False))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_model_moves_between_a_gpu_and_a_cpu(model, city, tmp_path):
    own = None if model.name in MODELS else type(model)
    for here, there in (("cuda", "cpu"), ("cpu", "cuda")):
        trained = train(city, model, device=here)
        trained.save(tmp_path / "model")
        loaded = nextpoi.load(tmp_path / "model", model=own, device=there)
        assert loaded.recommend("u1") == trained.recommend("u1")


def test_everyone_at_once_gets_what_each_would_alone(recommender):
    everyone = recommender.recommend_all(k=4, progress=False)
    for user in ("u0", "u17", "u59"):
        alone = [(place.poi, place.score) for place in recommender.recommend(user, k=4)]
        assert everyone.filter(pl.col("user") == user).select("poi", "score").rows() == alone


def test_an_unknown_user_is_answered_from_their_history(recommender):
    answer = recommender.recommend("stranger", ["p5", "p9", "p5"], k=2)
    assert answer.unknown_user
    assert len(answer) == 2
    assert pois_of(answer) == pois_of(recommender.recommend(history=["p5", "p9", "p5"], k=2))


def test_unknown_places_are_named_and_do_no_harm(recommender):
    answer = recommender.recommend(history=["p5", "p9", "moon"], k=2)
    assert answer.unknown_pois == ["moon"]
    assert len(answer) == 2
    assert np.isfinite([place.score for place in answer]).all()


def test_without_a_history_it_offers_popular_places(recommender, city):
    answer = recommender.recommend("stranger", k=5)
    assert "not personal" in " ".join(answer.notes)
    if recommender.model.name in MODELS:
        counts = city.poi_counts()
        assert len(answer) == 5
        assert counts[city.places.ids.numbers(pois_of(answer))].min() > np.quantile(counts, 0.8)
