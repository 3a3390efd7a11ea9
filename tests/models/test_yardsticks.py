from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoi.data.queries import Queries
from nextpoi.errors import DataError
from nextpoi.models.yardsticks import Frequent
from nextpoi.ranking.filters import Filter
from nextpoi.ranking.ranks import target_ranks, top_places
from tests.support import make_log, train, walks

PLACES = {poi: {"lat": 10 + km / 111.195, "lon": 5} for poi, km in {"a": 2, "b": 0, "c": 1}.items()}
ROWS = [("u", "a", 0), ("u", "a", 0), ("u", "b", 30 * 24), *[("v", "c", 0)] * 4]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("popular", {"a": 2, "b": 1, "c": 4}),
        ("frequent", {"a": 2 + 2 / 5, "b": 1 + 1 / 5, "c": 4 / 5}),
        ("recent", {"a": 1 + 0.5 + 0.5, "b": 1 + 1, "c": 4 / 5}),
        ("nearby", {"a": 2**0.5 / 2.1, "b": 1 / 0.1, "c": 2 / 1.1}),
    ],
)
def test_scores_by_hand(model, expected):
    answer = train(make_log(ROWS, PLACES), model, min_visitors=0).recommend("u")
    assert {place.poi: place.score for place in answer} == pytest.approx(expected, rel=1e-4)


class Spelled(Frequent):
    """The same scores, as a full array."""

    def score(self, queries):
        short = super().score(queries)
        scores = np.tile(short.if_new, (len(queries), 1))
        scores[queries.visited] = short.if_visited
        return scores


@given(
    visits=st.dictionaries(
        st.sampled_from("uvwx"), st.text("abcdefghijkl", min_size=1), min_size=1
    ),
    public=st.lists(st.booleans(), max_size=12),
    new_only=st.booleans(),
    k=st.integers(1, 14),
)
def test_the_short_form_ranks_as_the_full_array_does(visits, public, new_only, k):
    log = walks(visits)
    rule = Filter(exclude=("c",), new_only=new_only)
    eligibility = rule.eligibility(log.places, np.array(public[: len(log.places)], bool))
    queries = replace(Queries.before(log, np.arange(len(log)), eligibility), k=k)
    answers = []
    for model in (Frequent(), Spelled()):
        model.fit(log, None)
        answers.append(
            [target_ranks(model, queries, log.checkins.poi), *top_places(model, queries)]
        )
    np.testing.assert_equal(*answers)


def test_nearby_says_what_it_needs():
    with pytest.raises(DataError, match=r"nearby needs coordinates.*--column lat"):
        train(walks({"u": "ab"}), "nearby")
