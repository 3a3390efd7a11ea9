import polars as pl
import pytest

import nextpoi
from nextpoi.reading.writing import log_to_frame
from tests.server.servers import Server, postgres
from tests.support import train

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="session")
def ranker(city):
    return train(
        nextpoi.read(log_to_frame(city).with_columns(poi_name=MARKUP + pl.col("poi"))), "ranker"
    )


@pytest.fixture(scope="module")
def server(ranker, tmp_path_factory):
    ranker.save(path := tmp_path_factory.mktemp("served") / "city.nextpoi")
    with Server(path, "--access-log") as running:
        yield running


@pytest.fixture
def model_file(city, tmp_path):
    train(city, "recent").save(tmp_path / "city.nextpoi")
    return tmp_path / "city.nextpoi"


@pytest.fixture(scope="module")
def database():
    with postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "live.db")
    return request.getfixturevalue("database").new_url()
