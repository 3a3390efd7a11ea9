import numpy as np
import pytest

from nextpoi.data.geometry import distances_km, neighbours_km, unit_vectors


def test_distance_across_the_date_line():
    points = unit_vectors(np.zeros(2), np.array([179.5, -179.5]))
    assert distances_km(points, points)[0, 1] == pytest.approx(111.195, abs=0.001)


def test_neighbours_match_a_full_search():
    rng = np.random.default_rng(0)
    lat = np.where(rng.random(2500) < 0.1, np.nan, rng.normal(60, 0.05, 2500))
    points = unit_vectors(lat, rng.normal(180, 0.1, 2500))
    (found, capped), km = neighbours_km(points, 1, 2500), distances_km(points, points)
    rows, columns = found.tocoo().coords
    assert capped == 0
    assert found.nnz == (km <= 1).sum()
    np.testing.assert_allclose(found.data, km[rows, columns], atol=1e-6)


def test_a_capped_place_is_still_its_own_neighbour():
    found, capped = neighbours_km(unit_vectors(np.ones(50), np.ones(50)), 1, 3)
    rows, columns = found.tocoo().coords
    assert (capped, found.nnz, (rows == columns).sum()) == (50, 150, 50)
