import numpy as np
import pytest

from nextpoi.data.geometry import lat_lon
from nextpoi.data.regions import Regions
from tests.support import walks


def places_at(*positions, **columns):
    about = {
        f"p{n}": {"lat": lat, "lon": lon} | {key: values[n] for key, values in columns.items()}
        for n, (lat, lon) in enumerate(positions)
    }
    return walks({"ann": about}, about).places


def test_a_town_on_the_date_line_is_one_region():
    places = places_at((-16.8, 179.99), (-16.8, -179.99), (-16.8, 179.98), (-16.8, 178), (-17, 178))
    regions = Regions.fit(places, 2)
    assert regions.of(places).tolist() == [0, 0, 0, 1, 1]
    assert lat_lon(regions.centres[0]) == pytest.approx((-16.8, 179.9933), abs=1e-3)


def test_each_city_of_a_worldwide_log_is_a_region():
    cities = [(35.7, 139.7), (51.5, -0.1), (-33.9, 151.2), (89.9, 0.0), (40.7, -74.0)]
    positions = [
        (lat + n / 1000, lon)
        for size, (lat, lon) in enumerate(cities)
        for n in range(40 - 9 * size)
    ]
    places = places_at(*positions)
    assert np.bincount(Regions.fit(places, 5).of(places)).tolist() == [40, 31, 22, 13, 4]


def test_fewer_positions_than_regions():
    places = places_at((10, 10), (10, 10), (20, 20), (None, None))
    regions = Regions.fit(places)
    assert regions.of(places).tolist() == [0, 0, 1, -1]
    assert regions.names(places) == ["1", "2"]
    assert len(Regions.fit(places_at((10, 10)))) == 1
    assert len(Regions.fit(walks({"ann": "ab"}).places)) == 0


def test_a_new_place_joins_the_nearest_region():
    regions = Regions.fit(places_at((10, 10), (10.1, 10), (20, 20)), 2)
    assert regions.of(places_at((19, 21), (9, 9))).tolist() == [1, 0]


def test_a_logs_own_regions_are_used_unless_a_count_is_given():
    places = places_at((10, 10), (20, 20), (10.1, 10), (19, 20), region=["a", "b", "b", None])
    own = Regions.fit(places)
    assert (own.names(places), own.of(places).tolist()) == (["a", "b"], [0, 1, 1, 1])
    clustered = Regions.fit(places, 2).of(places)
    assert clustered[0] == clustered[2] != clustered[1]


def test_the_order_of_the_places_makes_no_difference(city):
    shuffled = city.places.take(np.random.default_rng(0).permutation(len(city.places)))
    np.testing.assert_array_equal(Regions.fit(shuffled).centres, Regions.fit(city.places).centres)
