"""The ranker's features: their values by hand, and that every path gets the same ones."""

from dataclasses import replace

import numpy as np
import pytest

import nextpoi
from nextpoi.data.changes import removing
from nextpoi.data.clock import to_datetime
from nextpoi.data.queries import Queries
from nextpoi.evaluation.protocols import PerUser
from nextpoi.models.ranker import examples, learning, scoring
from nextpoi.models.ranker.candidates import Candidates
from nextpoi.models.ranker.evidence import Evidence, Index
from nextpoi.models.ranker.features import CONTEXT, NEW_PLACE, OWN_PLACE
from nextpoi.models.ranker.network import NEW, OWN
from nextpoi.ranking.ranks import target_ranks
from nextpoi.recommender.recommender import Recommender, TrainingRecord
from tests.support import make_log, walks


def evidence_before(log, row, index=None):
    spans = Queries.before(log, np.array([row]), time_given=True).spans()
    return Evidence(index or Index(log), spans, log.places)


def by_place(log, described, features):
    names = [feature.name for feature in features]
    rows = zip(described.candidates.pois, described.values.tolist(), strict=True)
    return {log.places.ids[poi]: dict(zip(names, row, strict=True)) for poi, row in rows}


def test_features_of_own_places_by_hand():
    hours = [8, 9, 12, 32, 33, 56, 57.5]
    rows = [("ann", poi, hour) for poi, hour in zip("hwchwhw", hours, strict=True)]
    places = {
        "h": {"lat": 10.0, "lon": 0.0, "category": "flat"},
        "w": {"lat": 10.01, "lon": 0.0, "category": "desk"},
        "c": {"lat": 10.03, "lon": 0.0, "category": "desk"},
    }
    log = make_log(
        [*rows, ("bob", "w", 1), ("bob", "w", 2), ("cy", "w", 1)], places, timezone="UTC"
    )
    evidence = evidence_before(log, 6)
    found = by_place(log, evidence.own_places(), OWN_PLACE)
    assert list(found) == ["h", "w", "c"]
    expected = {
        "visits": 2,
        "today": 0,
        "yesterday": 1,
        "after_last": 2,
        "around_now": 2,
        "steps_since": 1,
        "hours_since": 23,
        "hours_since_first": 47,
        "hours_before_now": 24.5,
        "km": 1.112,
        "km_from_own": 1.112,
        "checkins": 3,
        "visitors": 2,
        "category_places": 2,
    }
    assert {name: found["w"][name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert [found[poi]["after_last"] + found[poi]["around_now"] for poi in "hc"] == [3, 0]
    context = dict(zip((f.name for f in CONTEXT), evidence.context[0], strict=True))
    assert [context[name] for name in ("visits", "first_visits", "gap")] == [6, 3, 1.5]


def test_others_lead_to_new_places_but_the_users_own_future_does_not():
    log = walks({"ann": "abZ", "bob": "bx", "cy": "bx", "di": "ay", "ed": "q"})
    evidence = evidence_before(log, 2)
    found = by_place(log, evidence.new_places(evidence.discover()), NEW_PLACE)
    assert found.keys() == {"x", "y", "q"}
    assert [(found[p]["others_next"], found[p]["peer_count"]) for p in "xyq"] == [
        (2, 2),
        (0, 1),
        (0, 0),
    ]


def test_crowd_features_are_those_of_a_log_without_the_user(city):
    index, everywhere = Index(city), Candidates.of_lists([np.arange(len(city.places))])
    for row in np.flatnonzero(city.position > 5)[::300]:
        without = Index(removing(city, [city.user[row]]).after)
        ours, theirs = (evidence_before(city, row, crowd) for crowd in (index, without))
        np.testing.assert_allclose(ours.own_places().values, theirs.own_places().values, 1e-5)
        new = (e.new_places(e.discover(everywhere)).values for e in (ours, theirs))
        np.testing.assert_allclose(*new, 1e-5)


def test_training_evaluation_and_serving_see_equal_features(city, monkeypatch):
    split, made, seen = PerUser().split(city), {}, []
    log, make, judge = split.train, examples.make_examples, scoring.logits_of

    def recording_examples(choice, index, spans, *rest):
        made[choice.name] = spans, make(choice, index, spans, *rest)
        return made[choice.name][1]

    def recording_logits(network, evidence, described):
        inputs = network.scaling(described.values, True)
        seen.append((inputs, network.context_scaling(evidence.context, True)))
        return judge(network, evidence, described)

    def seen_in(call, *arguments, **keywords):
        seen.clear()
        call(*arguments, **keywords)
        return seen[:2]

    monkeypatch.setattr(learning, "make_examples", recording_examples)
    monkeypatch.setattr(scoring, "logits_of", recording_logits)
    model = nextpoi.Ranker(epochs=1)
    model.fit(log, nextpoi.Run(split.train_targets))
    served = Recommender(model, log, TrainingRecord(0, True, None, 0, 1, None, 0, [], {}))

    compared = 0
    for number, choice in enumerate((OWN, NEW)):
        spans, stored = made[choice.name]
        is_alone_in_time = np.diff(log.checkins.time, prepend=0)[spans.end] > 1
        for example in np.flatnonzero((spans.end > spans.start) & is_alone_in_time)[::37]:
            row = spans.end[[example]]
            query, target = Queries.before(log, row, time_given=True), log.checkins.poi[row]
            # A request at the target's own instant would count the target as history.
            sooner, user = replace(query, at=query.at - 1), log.users[query.user[0]]
            np.testing.assert_equal(
                seen_in(served.recommend, user, at=to_datetime(sooner.at[0])),
                seen_in(target_ranks, model, sooner, target),
            )
            evaluated = seen_in(target_ranks, model, query, target)[number]

            inputs, context = (
                np.rint(x * examples.STEPS_PER_UNIT).astype(np.int8) for x in evaluated
            )
            np.testing.assert_array_equal(stored.context[example], context[0])
            sampled = stored.inputs[example][stored.offsets[example] > -np.inf]
            assert set(map(bytes, sampled)) <= set(map(bytes, inputs))
            compared += len(sampled)
    assert compared > 1000


def test_a_sample_stands_for_all_the_candidates_and_does_not_mark_the_target():
    listed = Candidates.of_rows(np.tile(np.arange(40), (4000, 1)))
    likelihood, rng = np.tile(np.arange(40.0, 0, -1), 4000), np.random.default_rng(0)
    sample = examples._draw(listed, np.full(4000, 20), likelihood, 4, 10, rng)
    pois = listed.pois[sample.entries]
    assert (pois[np.arange(4000), sample.answer] == 20).all()
    np.testing.assert_allclose(np.exp(sample.offsets), np.where(pois < 4, 1, 36 / 6), 1e-6)
    drawn = np.delete(np.bincount(pois.ravel()), [0, 1, 2, 3, 20]) / 4000
    np.testing.assert_allclose(drawn, 5 / 35, atol=0.025)
