import pytest

from nextpoi.errors import DataError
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


def test_nearby_says_what_it_needs():
    with pytest.raises(DataError, match=r"nearby needs coordinates.*--column lat"):
        train(walks({"u": "ab"}), "nearby")
