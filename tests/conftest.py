from pathlib import Path

import pytest
from hypothesis import settings

import nextpoi

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def city():
    return nextpoi.simulate(checkins=4000, users=60, pois=200, seed=1)


@pytest.fixture(scope="session")
def real_log():
    if not REAL_DATA.is_dir():
        pytest.skip("the real logs, which cannot be redistributed, are not in ../shared/data")
    return lambda name: nextpoi.read(REAL_DATA / name)
