from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoi.data.clock import DAY
from nextpoi.data.queries import Eligibility, Queries
from tests.support import make_log, walks

ROWS = st.lists(
    st.tuples(st.sampled_from("uvw"), st.sampled_from("abcde"), st.integers(0, 5)), min_size=1
)


@given(rows=ROWS, latest=st.none() | st.integers(1, 4))
def test_a_history_is_the_users_earlier_rows_with_ties_in_file_order(rows, latest):
    log = make_log(rows)
    queries = Queries.before(log, log.chronological)
    visits, ids = queries.visits(latest=latest).toarray(), log.places.ids
    ordered = sorted(rows, key=lambda row: row[2])
    for query, (user, _, _) in enumerate(ordered):
        earlier = [poi for who, poi, _ in ordered[:query] if who == user]
        assert [ids[poi] for poi in queries.history(query).poi] == earlier
        counts = {ids[poi]: count for poi, count in enumerate(visits[query]) if count}
        assert counts == Counter(earlier[-latest:] if latest else earlier)
        assert queries.last_poi()[query] == (ids.number(earlier[-1]) if earlier else -1)


def test_a_history_is_a_view_that_cannot_be_written():
    log = walks({"u": "abc"})
    history = Queries.before(log, np.array([2])).history(0)
    assert np.shares_memory(history.poi, log.checkins.poi)
    with pytest.raises(ValueError, match="read-only"):
        history.poi[0] = 1


def test_a_request_time_takes_the_latest_checkins_zone_and_never_the_targets():
    places = {"nyc": {"lat": 40.7, "lon": -74.0}, "tokyo": {"lat": 35.7, "lon": 139.7}}
    july = 190 * 24
    log = make_log([("u", "nyc", 0), ("u", "tokyo", july), ("u", "tokyo", july + 1)], places)
    queries = Queries.before(log, np.arange(3), time_given=True)
    assert queries.at_offset_min.tolist() == [540, -240, 540]  # commonest, summer time, Tokyo
    assert Queries.before(log, np.arange(3)).at is None


@given(rows=ROWS, seed=st.integers(0, 3))
def test_queries_that_share_a_history_get_just_what_each_would_alone(rows, seed):
    log = make_log([(user, poi, 24 * day) for user, poi, day in rows])
    asked = np.arange(len(log)) if seed else np.arange(len(log))[::-1]
    queries = Queries.before(log, asked.repeat(1 + (seed == 1)))
    everywhere = np.tile(np.arange(len(log.places)), (len(queries), 1))
    rule = Eligibility(np.zeros(len(log.places), bool), np.ones(len(log.places), bool))
    visits, visited = (
        queries.visits(half_life_days=2),
        replace(queries, eligibility=rule).allows(everywhere),
    )
    for query, weights in enumerate(visits.toarray()):
        past = queries.history(query)
        faded = 0.5 ** ((past.time.max(initial=0) - past.time) / (2 * DAY))
        assert weights == pytest.approx(np.bincount(past.poi, faded, len(weights)))
        assert (weights == queries[query : query + 1].visits(half_life_days=2).toarray()).all()
        assert (visited[query] == (weights > 0)).all()
