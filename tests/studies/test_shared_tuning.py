"""Real processes that share their trials through a real database."""

import json
import re
import subprocess
import sys

import pytest

import nextpoi
from nextpoi.cli.app import run
from tests.server.servers import postgres

TUNE = ["tune", "log.parquet", "--model", "fpmc", "--set", "epochs=2", "--json", "--storage"]


@pytest.fixture(autouse=True)
def _log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nextpoi.write(nextpoi.simulate(1500), "log.parquet")


@pytest.fixture(params=["sqlite", "postgres"])
def storage(request):
    if request.param == "sqlite":
        yield "trials.db"
        return
    with postgres() as database:
        yield database.new_url()


def test_processes_share_the_trials_and_outlive_one_that_is_killed(storage, capsys):
    command = [sys.executable, "-m", "nextpoi", *TUNE, storage, "--trials", "40"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as killed, subprocess.Popen(command, **pipes) as other:
        # Its third line is for a trial that is done, as the fourth shows.
        said = [next(line for line in killed.stderr if "trial" in line) for _ in range(4)]
        killed.kill()
        output, _ = other.communicate()
    trials = json.loads(output)["trials"]["fpmc"]
    assert len(trials) in (40, 41)
    assert re.search(r"\{.*\}", said[2])[0] in [str(trial["options"]) for trial in trials]
    assert len({str(trial["options"]) for trial in trials}) > 35

    assert run([*TUNE, storage, "--trials", "40"]) == 0
    again = capsys.readouterr()
    assert json.loads(again.out)["trials"]["fpmc"] == trials
    assert "trial" not in again.err
    assert run([*TUNE, storage, "--trials", "2", "--set", "dim=8"]) == 0
    assert len(json.loads(capsys.readouterr().out)["trials"]["fpmc"]) == 2


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path, capsys):
    before = (tmp_path / "log.parquet").read_bytes()
    assert run([*TUNE, "log.parquet"]) == 2
    assert "Cannot use --storage" in capsys.readouterr().err
    assert (tmp_path / "log.parquet").read_bytes() == before
