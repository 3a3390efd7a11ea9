import re

import numpy as np
import pytest

from nextpoi.data.clock import HOUR
from nextpoi.data.geometry import paired_km
from nextpoi.data.queries import Queries
from nextpoi.models.ranker.evidence import Evidence
from nextpoi.models.ranker.reasons import effects_of
from nextpoi.models.ranker.scoring import logits_of
from tests.models import patterns
from tests.support import make_log, train


@pytest.fixture(scope="module")
def ranker(city):
    return train(city, "ranker")


def test_the_effects_add_up_to_the_differences_in_score(ranker):
    log, model = ranker.log, ranker.model
    spans = Queries.before(log, log.starts[[8]] - 1, time_given=True).spans()
    evidence = Evidence(model._index, spans, log.places)
    kinds = {
        model._own: evidence.own_places(),
        model._new: evidence.new_places(evidence.discover()),
    }
    for judge, described in kinds.items():
        totals = [
            sum(effects_of(judge, evidence, row, described).values()) for row in described.values
        ]
        _, logits, _ = logits_of(judge, evidence, described)
        assert np.ptp(logits) > 1
        np.testing.assert_allclose(np.subtract(totals, totals[0]), logits - logits[0], atol=1e-4)


@pytest.mark.parametrize(
    ("pattern", "factor"),
    [(patterns.rounds_of_three, {"sequence", "recency"}), (patterns.own_favourites, None)],
)
def test_the_reasons_are_what_the_log_made_matter(pattern, factor):
    best = train(pattern(), "ranker").recommend("u1", explain=True)[0]
    assert (best.reasons[0].factor in (factor or ()) and best.reasons[0].effect > 1) == bool(factor)


def test_the_hour_is_the_reason_when_only_the_hour_matters():
    nights = np.random.default_rng(0).random((40, 40)) < 0.5
    rows = [
        (f"u{user}", f"{'bar' if night else 'cafe'}{user}", 24 * day + (22 if night else 8))
        for (user, day), night in np.ndenumerate(nights)
    ]
    best = train(make_log(rows), "ranker").recommend("u1", at="2024-02-10 22:00", explain=True)[0]
    assert best.explanation.startswith("usually about this hour")


def test_what_the_reasons_state_is_true(ranker):
    log, checked = ranker.log, set()
    for user in range(25):
        past = log.checkins.poi[log.user == user]
        for place in ranker.recommend(log.users[user], k=20, explain=True):
            poi = log.places.ids.number(place.poi)
            facts = {
                r"^visited (\d+) times": (past == poi).sum(),
                r"followed the last place (\d+) times": (
                    (past[:-1] == past[-1]) & (past[1:] == poi)
                ).sum(),
                r"visited by (\d+) other": len(set(log.user[log.checkins.poi == poi]) - {user}),
                r"(\d+) m away": round(1000 * paired_km(*log.places.points[[poi, past[-1]]]), -1),
            }
            for reason in place.reasons:
                for pattern, value in facts.items():
                    if found := re.search(pattern, reason.text):
                        assert int(found[1]) == value, reason
                        checked.add(pattern)
    assert checked == facts.keys()


def test_explaining_changes_no_score_and_works_for_everyone_at_once(ranker):
    explained = ranker.recommend("u2", k=3, explain=True)
    assert [p.score for p in explained] == [p.score for p in ranker.recommend("u2", k=3)]
    everyone = ranker.recommend_all(k=3, explain=True, progress=False)
    assert everyone.filter(user="u2")["explanation"].to_list() == [p.explanation for p in explained]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("mrhl", {"frequency view", "time decay view", "proximity view"}),
        ("mcmg", {"location channel", "region channel", "category channel"}),
    ],
)
def test_views_and_channels_share_the_score(city, name, parts):
    model = train(city, name, options={"epochs": 2, "patience": 0}, min_visitors=0)
    answer = model.recommend("u2", k=len(city.places), explain=True)
    mean = np.mean([place.score for place in answer])
    for place in answer:
        assert {reason.factor for reason in place.reasons} == parts
        assert sum(r.effect for r in place.reasons) == pytest.approx(place.score - mean, abs=1e-4)
        assert sum(abs(reason.share) for reason in place.reasons) == pytest.approx(1)
    assert model.recommend("stranger", explain=True)[0].explanation == "ranked by popularity alone"


def test_a_place_is_called_busy_only_if_others_check_in_about_then(ranker):
    log, called_busy = ranker.log, 0
    hours_off = np.abs((log.checkins.local_time / HOUR - 19 + 12) % 24 - 12)
    for user in range(40):
        for place in ranker.recommend(log.users[user], at="2025-01-03 19:00", k=30, explain=True):
            if "busy at this hour" in [reason.text for reason in place.reasons]:
                there = log.checkins.poi == log.places.ids.number(place.poi)
                assert (there & (log.user != user) & (hours_off <= 1)).any()
                called_busy += 1
    assert called_busy
