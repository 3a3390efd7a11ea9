import pickle
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import nextpoi
from nextpoi.errors import FileError
from nextpoi.recommender import model_file
from tests.support import Backtrack, rows_of, train


@pytest.fixture
def saved(city, tmp_path):
    train(city, "recent", min_visitors=2, time_given=True).save(tmp_path / "city.nextpoi")
    return tmp_path / "city.nextpoi"


def test_it_holds_the_log_and_the_settings_and_only_its_owner_reads_it(saved, city):
    loaded = nextpoi.load(saved)
    assert rows_of(loaded.log) == rows_of(city)
    assert (loaded.training.min_visitors, loaded.training.time_given) == (2, True)
    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("share", [0, 0.0001, 0.005, 0.5, 0.9999])
def test_a_cut_off_file(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(saved.stat().st_size * share)])
    with pytest.raises(FileError, match="cut off"):
        nextpoi.load(saved)


def test_a_changed_byte_is_never_loaded(saved):
    whole = saved.read_bytes()
    header = 8 + int.from_bytes(whole[:8], "little")
    for position in [*range(header), *range(header, len(whole), 1999)]:
        damaged = bytearray(whole)
        damaged[position] ^= 1
        saved.write_bytes(damaged)
        with pytest.raises(FileError):
            nextpoi.load(saved)


def test_foreign_files(tmp_path):
    save_file({"weight": np.zeros(3)}, tmp_path / "other")
    (tmp_path / "pickled").write_bytes(pickle.dumps({"model": "mrhl"}))
    for name in ("other", "pickled"):
        with pytest.raises(FileError, match="not a nextpoi model"):
            nextpoi.load(tmp_path / name)


def test_a_newer_file(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "VERSION", model_file.VERSION + 1)
        nextpoi.load(saved).save(saved)
    with pytest.raises(FileError, match=r"newer nextpoi.*Upgrade"):
        nextpoi.load(saved)


def test_ones_own_model_needs_its_class(city, tmp_path):
    class Recent(Backtrack):
        """Named like a built-in model."""

    train(city, Recent()).save(tmp_path / "own")
    with pytest.raises(FileError, match="pass its class"):
        nextpoi.load(tmp_path / "own")


@pytest.mark.parametrize("call", ["m.save(path)", "nextpoi.write(m.log, path.with_suffix('.csv'))"])
def test_a_write_that_fails_halfway_leaves_the_old_file(saved, call):
    saved.with_suffix(".csv").write_text("old")
    before = {path: path.read_bytes() for path in saved.parent.iterdir()}
    script = (
        "import nextpoi, pathlib, resource, sys; path = pathlib.Path(sys.argv[1]);"
        f"m = nextpoi.load(path); resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); {call}"
    )
    run = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True)
    assert "FileError: Cannot write" in run.stderr
    assert {path: path.read_bytes() for path in saved.parent.iterdir()} == before


def test_a_state_that_is_not_flat_is_named(city, tmp_path):
    class Nested(Backtrack):
        def state(self):
            return {"net": super().state()}

    with pytest.raises(nextpoi.NextPoiError, match="state holds 'net'"):
        train(city, Nested()).save(tmp_path / "model")
