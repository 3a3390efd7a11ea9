"""Files in every format so far, made from simulated data, open whole."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from nextpoi.recommender.model_file import VERSION
from nextpoi.store import SCHEMA_VERSION, Store, Visit
from tests.released.make import contents
from tests.server.servers import Server

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
EXPECTED = {
    folder / name: expected
    for folder in FOLDERS
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
}


def test_todays_formats_are_among_them():
    assert FOLDERS[-1].name == f"format-{VERSION}-{SCHEMA_VERSION}"


@pytest.mark.parametrize("file", EXPECTED, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_file_holds_and_answers_what_it_did(file, tmp_path):
    found, expected = contents(Path(shutil.copy(file, tmp_path))), dict(EXPECTED[file])
    assert found.pop("scores", {}) == pytest.approx(expected.pop("scores", {}), rel=1e-3, abs=1e-5)
    assert found == expected


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_store_is_served_and_still_knows_its_retries_and_deletions(folder, tmp_path):
    model, file = (
        shutil.copy(folder / name, tmp_path) for name in ("recent.nextpoi", "live.sqlite")
    )
    with closing(Store(file)) as store:
        assert store.add([Visit("u1", "p3", 0, 0, "UTC")], ["first"]) == 0
    with Server(model, "--store", file) as server:
        assert server.send({"user": "new", "poi": "p1", "time": "2026-01-01T00:00Z"}).is_success
        assert (server.trail("new"), server.trail("u2")) == (["kiosk", "p1"], [])
        assert server.trail("u1")[-1] == "p3"
