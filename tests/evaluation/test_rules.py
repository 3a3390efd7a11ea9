"""The rules of evaluation, tried with models written to break them."""

import numpy as np
import pytest

import nextpoi
from nextpoi.errors import ModelError
from tests.support import Backtrack, evaluate, rows_of, walks


class Scripted(nextpoi.Model):
    def __init__(self, score):
        self.script = score

    def fit(self, log, run):
        pass

    def score(self, queries):
        return self.script(queries)


def zeros(queries):
    return np.zeros((len(queries), len(queries.places)))


def one_hot(queries, pois):
    return np.eye(len(queries.places))[pois]


def ranks(log, model="frequent", **options):
    return evaluate(log, model, **options).results[0].ranks[0].tolist()


def test_ties_never_favour_the_target():
    assert ranks(walks({"u": "abcabcabca"}), Scripted(zeros)) == [3]


def test_a_place_outside_training_is_a_candidate_only_once_visited():
    evaluation = evaluate(walks({"u": "a" * 18 + "zz"}), "frequent")
    assert evaluation["frequent"].ranks.tolist() == [[np.inf, 2]]
    assert evaluation["frequent"].unreachable == 1
    assert evaluation["frequent"].new_places.metrics["mrr"] == 0
    assert evaluation["frequent"].revisits.metrics["mrr"] == 0.5


def test_timeline_keeps_the_private_place_rule():
    log = walks({"u": "aaaaaah", "v": "hhh"})
    assert ranks(log) == [np.inf]
    assert ranks(log, thresholds={"min_visitors": 0}) == [2]


def test_new_only_keeps_first_visits_and_removes_visited_candidates():
    log = walks({"u": "a" * 14 + "ba", "v": "cccb"})
    assert ranks(log, new_only=True, thresholds={"min_visitors": 0}) == [2]


def test_what_a_shortlist_leaves_out_is_a_miss():
    assert ranks(walks({"u": "a" * 15 + "bcdca"}), Backtrack()) == [2, np.inf]


def test_fit_gets_the_training_rows_alone(city):
    seen = []

    class Spy(Scripted):
        def fit(self, log, run):
            seen.append(log)

    evaluate(city, Spy(zeros))
    assert rows_of(seen[0]) == rows_of(city)[:3200]
    assert seen[0].poi_counts().min() > 0


@pytest.mark.parametrize(
    "cheat",
    [
        lambda q: one_hot(q, q._checkins.poi[q._end]),
        lambda q: 1 + 1e-9 * one_hot(q, q._checkins.poi[q._end]),
        lambda q: zeros(q) + q._checkins.time[q._end, None] % 977,
        lambda q: zeros(q) + q._checkins.offset_min[q._end, None],
        lambda q: one_hot(q, np.roll(q.last_poi(), -1)),
        lambda q: zeros(q) + np.bincount(q._checkins.poi, minlength=len(q.places)),
        lambda q: nextpoi.Shortlist(q._checkins.poi[q._end, None], np.ones((len(q), 1))),
    ],
    ids=[
        "target",
        "faintly",
        "its time",
        "its offset",
        "the next query",
        "all counts",
        "shortlist",
    ],
)
def test_a_model_that_sees_the_future_is_caught(city, cheat):
    with pytest.raises(ModelError, match="scripted sees the future"):
        evaluate(city, Scripted(cheat))


def test_the_request_time_is_no_leak_when_it_is_given(city):
    model = Scripted(lambda q: one_hot(q, q.at % 100 + q.at_offset_min % 7))
    assert evaluate(city, model, time_given=True).time_given


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda q: np.where(one_hot(q, 0), np.nan, zeros(q)), "NaN"),
        (lambda q: zeros(q) + np.inf, "infinite"),
        (lambda q: zeros(q)[0], "shape"),
        (lambda q: zeros(q)[:, :1], "a column for each place"),
        (lambda q: q.visits(), "gave a csr_array"),
        (lambda q: np.zeros((len(q), 999)), "999 places"),
        (lambda q: nextpoi.Shortlist(np.zeros((len(q), 2), int), zeros(q)[:, :2]), "distinct"),
        (lambda q: np.random.default_rng().random(zeros(q).shape), "differently each time"),
    ],
)
def test_scores_that_cannot_be_ranked_are_errors(city, script, message):
    with pytest.raises(ModelError, match=message):
        evaluate(city, Scripted(script))


def test_seeds_are_averaged(city):
    model = nextpoi.MRHL(epochs=1)
    both = evaluate(city, model, seeds=2, seed=5)["mrhl"]
    each = [evaluate(city, model, seed=seed)["mrhl"].metrics["mrr"] for seed in (5, 6)]
    assert both.metrics["mrr"] == pytest.approx(np.mean(each))
    assert both.deviations["mrr"] == pytest.approx(np.std(each, ddof=1))
    assert each[0] != each[1]


def test_two_models_of_one_name_are_told_apart(city):
    evaluation = evaluate(city, [Backtrack(reach=1), Backtrack(reach=2)])
    assert evaluation["backtrack-2"].options == {"reach": 2}
    assert "backtrack-2" in repr(evaluation)


def test_an_index_error_tells_of_unseen_places(city):
    with pytest.raises(IndexError, match=r"fitted on \d+ users and \d+ places"):
        evaluate(city, [Scripted(lambda q: np.zeros(3)[q.last_poi()])])


def test_models_can_be_tested_against_a_chosen_one(city):
    found = evaluate(city, "popular,nearby,recent", against="popular")
    assert {found[m].comparisons["mrr"].rival for m in ("nearby", "recent", "frequent")} == {
        "popular"
    }
    with pytest.raises(nextpoi.NextPoiError, match="Did you mean 'popular'"):
        evaluate(city, "popular", against="poplar")
