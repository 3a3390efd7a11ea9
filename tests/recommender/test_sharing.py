import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.data.clock import HOUR
from nextpoi.errors import OptionError
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.requests import read_records
from nextpoi.recommender.sharing import without_histories
from tests.support import quick, rows_of, train


@pytest.mark.parametrize("name", ["ranker", "mrhl", "mcmg", "recent", "flashback"])
def test_a_model_without_histories_holds_no_one_and_still_answers(name, city, tmp_path):
    model = train(city, quick(name, patience=0))
    model.share(tmp_path / "shared")
    shared, content = nextpoi.load(tmp_path / "shared"), (tmp_path / "shared").read_bytes()
    private = np.flatnonzero(~model.public)
    places = model.log.places
    secrets = [
        b'"u1"',
        *(f'"{places.ids[p]}"'.encode() for p in private),
        *(lat.tobytes() for lat in np.setdiff1d(places.lat[private], places.lat[model.public])),
    ]
    assert not any(secret in content for secret in secrets)
    assert not any(
        array.size for key, array in shared.model.state().items() if key.endswith(".data")
    )
    assert not shared.model.state().get("users.weight", np.zeros(1)).any()
    history = [places.ids[p] for p in np.flatnonzero(model.public)[[3, 8, 3]]]
    ours, theirs = ({p.poi for p in m.recommend(history=history)} for m in (model, shared))
    assert len(ours & theirs) >= 5
    assert model.recommend("u1").history_length > 0 == shared.recommend("u1").history_length
    with pytest.raises(OptionError, match="saved without histories"):
        shared.update(city)


def test_the_stand_ins_keep_counts_and_link_no_two_places(city):
    public = city.poi_visitors() >= 3
    log = without_histories(city, public).after
    np.testing.assert_array_equal(log.poi_counts(), city.poi_counts() * public)
    np.testing.assert_array_equal(log.poi_visitors(), city.poi_visitors() * public)
    assert np.bincount(log.user[log.is_first_visit]).max() == 1
    assert np.ptp(log.checkins.time) < 168 * HOUR


@given(
    st.lists(
        st.tuples(st.sampled_from("uv"), st.sampled_from(["p1", "p2", "new"]), st.integers(10, 13)),
        min_size=1,
        max_size=5,
    ),
    st.lists(st.sampled_from(["Z", "+00:00", "+09:00", "-03:30"]), min_size=1, max_size=2),
)
def test_plain_records_are_read_as_a_table_would_read_them(city, rows, zones):
    records = [
        {"user": user, "poi": poi, "time": f"2024-05-03T{hour}:00{zones[n % len(zones)]}"}
        for n, (user, poi, hour) in enumerate(rows)
    ]
    quickly, by_table = (
        read_records(records, ReadOptions(skip_bad_rows=s), city, "") for s in (False, True)
    )
    assert rows_of(quickly) == rows_of(by_table)
    assert [quickly.zones[z] for z in quickly.checkins.zone] == [
        by_table.zones[z] for z in by_table.checkins.zone
    ]
    assert quickly.source.notes == by_table.source.notes
