import numpy as np
import pytest

import nextpoi
from nextpoi.errors import DataError, OptionError
from nextpoi.models.mrhl import hypergraphs
from nextpoi.models.mrhl.convolution import layer_mean_coefficients
from tests.support import evaluate, make_log, train, walks


def decay(hours):
    return 1 / (1 + np.log(1 + hours))


def test_frequency_counts_each_users_visits():
    matrix = hypergraphs.frequency(walks({"ann": "aab", "bob": "b"}))
    assert matrix.toarray().tolist() == [[2, 0], [1, 1]]


def test_time_decay_sums_over_all_later_visits():
    log = make_log([("u", "a", 0), ("u", "b", 1), ("u", "a", 4), ("v", "a", 0), ("v", "b", 0)])
    expected = [[decay(4), decay(1) + 1], [decay(3), 0]]
    np.testing.assert_allclose(hypergraphs.time_decay(log, 100, []).toarray(), expected, 1e-6)


def test_gaps_ignore_the_local_clock():
    log = make_log([("u", "a", 0, -240), ("u", "b", 0.5, -300)], extra=["tz_offset_min"])
    assert hypergraphs.time_decay(log, 100, [])[0, 1] == pytest.approx(decay(0.5))


def test_the_cap_on_pairs_touches_only_users_past_it_and_says_so():
    notes = []
    matrix = hypergraphs.time_decay(walks({"busy": "abcde", "calm": "xyz"}), 5, notes)
    assert matrix[:5].nnz == 4
    assert matrix[5:].nnz == 3
    assert "1 of 2 users" in notes[0]


def test_proximity_is_cut_at_the_radius_and_capped_with_a_note():
    places = {
        poi: {"lat": 10 + km / 111.195, "lon": 5}
        for poi, km in zip("abc", (0, 0.4, 1.2), strict=True)
    }
    log, notes = walks({"u": "abcd"}, places), []
    near, far = np.exp(-(0.4**2)), np.exp(-(0.8**2))
    expected = [[1, near, 0, 0], [near, 1, far, 0], [0, far, 1, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(hypergraphs.proximity(log, 1, 3, notes).toarray(), expected, 1e-4)
    assert not notes
    assert hypergraphs.proximity(log, 1, 2, notes)[1, 2] == 0
    assert "1 of 4 places" in notes[0]


def test_the_polynomials_by_hand():
    assert layer_mean_coefficients(2, "residual") == pytest.approx([1, 1, 1 / 3])
    assert layer_mean_coefficients(2, "consecutive") == pytest.approx([2 / 3, 2 / 3, 1 / 3])


def test_without_coordinates_it_drops_that_view_and_says_so(tmp_path):
    log = walks({"ann": "abab" * 5, "bob": "cdcd" * 5})
    trained = train(log, nextpoi.MRHL(epochs=1))
    assert "without its proximity view" in " ".join(trained.training.notes)
    trained.save(tmp_path / "model")
    assert nextpoi.load(tmp_path / "model").model.state()["tables"].shape == (4, 2 * 64)
    with pytest.raises(DataError, match="needs coordinates"):
        train(log, nextpoi.MRHL(frequency=False, time_decay=False))


def test_some_view_must_be_on():
    with pytest.raises(OptionError, match="needs a view"):
        nextpoi.MRHL(frequency=False, time_decay=False, proximity=False)


@pytest.mark.parametrize(
    "name", ["foursquare_nyc", "foursquare_phoenix", "foursquare_calgary", "gowalla_world"]
)
def test_the_caps_leave_real_logs_untouched(real_log, name):
    notes = []
    graphs = hypergraphs.Hypergraphs.of(
        real_log(f"{name}.parquet"), nextpoi.MRHL().options, notes
    ).incidences()
    assert len(list(graphs)) == 3
    assert not notes


def test_accuracy_on_new_york(real_log):
    log = real_log("foursquare_nyc.parquet")
    metrics = evaluate(log, "mrhl", protocol="per-user", part="validation")["mrhl"].metrics
    assert metrics["recall@10"] >= 0.60
    assert 0.32 <= metrics["mrr"] < 0.45  # much higher would be a leak
