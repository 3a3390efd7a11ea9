import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpoi
from nextpoi.data.clock import DAY, HOUR
from nextpoi.errors import OptionError
from tests.support import rows_of


@given(users=st.integers(1, 400), pois=st.integers(1, 400), spare=st.integers(0, 400))
def test_sizes_are_exact(users, pois, spare):
    checkins = max(users, pois) + spare
    log = nextpoi.simulate(checkins, users, pois)
    assert (len(log), len(set(log.user)), len(set(log.checkins.poi))) == (checkins, users, pois)
    assert 0 <= log.checkins.poi.min() <= log.checkins.poi.max() < pois
    assert (np.diff(log.checkins.time)[log.position[1:] > 0] >= 0).all()


def test_one_seed_gives_one_city():
    first, again, other = (rows_of(nextpoi.simulate(300, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_people_have_homes_jobs_and_a_long_tail_to_explore():
    log = nextpoi.simulate()
    category = np.array(list(log.places.category.vocabulary))[log.places.category.codes]
    kind, hour = category[log.checkins.poi], log.checkins.local_time % DAY / HOUR
    assert 8 < np.median(hour[kind == "Office"]) < 10
    assert np.median(np.bincount(log.user[log.is_first_visit & (kind == "Home (private)")])) == 1
    assert 0.6 < log.summary()["revisit_share"] < 0.9
    assert log.poi_counts().max() > 20 * np.median(log.poi_counts())


def test_too_few_checkins_are_refused():
    with pytest.raises(OptionError, match="raise --checkins"):
        nextpoi.simulate(10, users=11)
