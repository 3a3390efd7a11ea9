"""Two real processes under torchrun, against one."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nextpoi
from nextpoi.cli.app import run
from tests.support import evaluate, train

# Dropout's masks depend on how a batch is laid out, so it is switched off.
OPTIONS = {
    "epochs": 2,
    "precision": "float32",
    "mrhl": {"patience": 0},
    "mcmg": {"patience": 0, "dropout": 0},
}
SCRIPT = f"""
import json, nextpoi

with nextpoi.cluster.joined():
    for name in ("ranker", "mrhl", "mcmg"):
        model = nextpoi.train("log.parquet", name, options={OPTIONS})
        model.save(name)
    everyone = model.recommend_all(explain=True)
    found = nextpoi.evaluate("log.parquet", "fpmc,recent", options={{"epochs": 2}})
    if not nextpoi.cluster.is_first():
        everyone.write_parquet("everyone.parquet")
        open("found.json", "w").write(json.dumps([result.metrics for result in found.results]))
"""


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nextpoi.write(nextpoi.simulate(1500, seed=3), "log.parquet")
    return nextpoi.read("log.parquet")


def torchrun(*arguments):
    local = ["--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    return [sys.executable, "-m", "torch.distributed.run", *local, *arguments]


def test_two_processes_match_one(log):
    Path("job.py").write_text(SCRIPT)
    subprocess.run(torchrun("job.py"), check=True)
    for name in ("ranker", "mrhl", "mcmg"):
        alone, shared = train(log, name, options=OPTIONS), nextpoi.load(name)
        ours, theirs = (
            [p.score for u in log.users for p in m.recommend(u)] for m in (shared, alone)
        )
        np.testing.assert_allclose(ours, theirs, atol=5e-3 if name == "ranker" else 1e-4)
    assert pl.read_parquet("everyone.parquet").equals(shared.recommend_all(explain=True))
    found = evaluate(log, "fpmc,recent", options={"epochs": 2})
    assert json.loads(Path("found.json").read_text()) == [
        result.metrics for result in found.results
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
def test_a_job_fails_when_a_process_is_killed_and_then_resumes(monkeypatch):
    monkeypatch.setenv("NEXTPOI_CHECKPOINT_SECONDS", "0")
    line = [
        "train",
        "log.parquet",
        "--model",
        "mrhl",
        "--set",
        "epochs=40",
        "--set",
        "patience=0",
        "--set",
        "precision=float32",
        "--json",
        "-o",
    ]
    command = torchrun("-m", "nextpoi", *line, "shared")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert any("epoch 3:" in said for said in job.stderr)
        workers = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(workers[-1]), signal.SIGKILL)
        job.communicate(timeout=60)
    assert job.returncode
    assert not Path("shared").exists()
    resumed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "going on after epoch" in resumed.stderr
    assert json.loads(resumed.stdout)["epochs"] == 40
    assert run([*line, "alone"]) == 0
    ours, theirs = (nextpoi.load(name).model.state()["tables"] for name in ("shared", "alone"))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
