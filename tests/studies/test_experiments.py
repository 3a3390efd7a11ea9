import json
import signal
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import nextpoi
from nextpoi import experiments
from nextpoi.cli.app import run
from nextpoi.data.log import Part
from nextpoi.data.queries import Queries
from nextpoi.errors import DataError, OptionError
from nextpoi.evaluation.presets import PRESETS
from nextpoi.evaluation.protocols import PerUser
from nextpoi.models.mrhl import hypergraphs
from nextpoi.models.registry import MODELS, model_class
from nextpoi.studies.sparsity import thirds
from tests.conftest import REAL_DATA
from tests.models import patterns
from tests.models.test_contract import scrambled
from tests.support import evaluate, quick, train, walks

BRIEF = {"options": {"epochs": 1}, "progress": False}


@pytest.fixture(scope="module")
def town():
    return nextpoi.simulate(checkins=1200, users=20, pois=60, seed=2)


@pytest.fixture
def command(tmp_path, monkeypatch, town, capsys):
    monkeypatch.chdir(tmp_path)
    nextpoi.write(town, "town.csv")

    def document(line, status=0):
        assert run([*line.split(), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return document


def names(evaluation):
    return [result.model for result in evaluation.results]


def test_all_runs_what_the_log_allows(monkeypatch):
    monkeypatch.setattr(experiments, "MODELS", ["popular", "nearby", "plspl", "fpmc"])
    evaluation = evaluate(walks({"ann": "abc" * 9, "bob": "cb" * 9}), "all")
    assert names(evaluation) == ["popular", "fpmc", "frequent"]
    assert "Left out plspl, which needs categories." in evaluation.notes


def test_one_failure_does_not_lose_the_other_results(command):
    found = command("evaluate town.csv --model fpmc,recent --set learning_rate=1e30", status=1)
    assert [result["model"] for result in found["results"]] == ["recent", "frequent"]
    assert "diverged" in found["failures"]["fpmc"]


def test_exported_ranks_give_the_metrics(command):
    found = command("evaluate town.csv --model recent --seeds 2 --ranks ranks.csv")
    ranks = pl.read_csv("ranks.csv")
    assert len(ranks) == 4 * found["targets"]
    own = ranks.filter(model="recent", seed=1)["rank"]
    assert (1 / own).fill_null(0).mean() == pytest.approx(found["results"][0]["metrics"]["mrr"])


def test_another_tools_lists_are_scored_under_the_same_rules(command):
    command("split town.csv --protocol per-user -o split.parquet")
    rows = pl.read_parquet("split.parquet")
    counts = rows.filter(split="train").group_by("poi").len("score")
    rows.drop_nulls("query").select("query").join(counts, how="cross").write_csv("theirs.csv")
    found = command("evaluate town.csv --protocol per-user --lists theirs.csv --model popular")
    popular, theirs, _ = found["results"]
    assert theirs["model"] == "theirs"
    assert theirs["metrics"]["recall@10"] == popular["metrics"]["recall@10"] > 0
    assert "could not be checked for leaks" in theirs["notes"][0]
    with pytest.raises(DataError, match="no query of split"):
        nextpoi.evaluate("town.csv", lists="theirs.csv")


def test_kept_runs_are_keyed_by_data_options_and_seed(town, tmp_path):
    def reused(log=town, **changes):
        found = nextpoi.evaluate(log, "fpmc", keep=tmp_path, **BRIEF | changes)
        return any("Reused" in note for note in found.notes), found["fpmc"].metrics

    first, again = reused(), reused()
    assert (first[0], again) == (False, (True, first[1]))
    elsewhere = replace(town, places=replace(town.places, lat=town.places.lat + 1))
    for changes in ({"seed": 1}, {"options": {"epochs": 2}}, {"log": elsewhere}, {"fresh": True}):
        assert not reused(**changes)[0]
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:99])
    assert reused() == first


def test_a_killed_command_goes_on_where_it_stopped(command):
    line = "evaluate town.csv --model fpmc --seeds 4 --set epochs=10 --set patience=0"
    arguments = [sys.executable, "-m", "nextpoi", *line.split()]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert any(b"fpmc (seed 2)" in said for said in process.stderr)
        process.send_signal(signal.SIGKILL)
    resumed, whole = command(line), command(line + " --fresh")
    assert resumed["notes"][-1].startswith("Reused")
    assert resumed["results"][0]["metrics"] == whole["results"][0]["metrics"]


def test_tuning_writes_a_config_and_replays(command):
    line = "tune town.csv --model fpmc --trials 7 --set dim=8 --set patience=12"
    found = command(line)
    trials = found["trials"]["fpmc"]
    assert len(trials) == 7
    assert {trial["options"]["dim"] for trial in trials} == {8}
    assert any(trial["pruned"] for trial in trials)
    scored = command("evaluate town.csv --model fpmc --config tuned.toml --part validation")
    assert scored["results"][0]["metrics"]["ndcg@10"] == max(
        t["ndcg"] for t in trials if not t["pruned"]
    )
    longer = command(line.replace("--trials 7", "--trials 8"))
    assert longer["trials"]["fpmc"][:7] == trials
    command("tune town.csv --model bpr-mf --trials 1")
    assert tomllib.loads(Path("tuned.toml").read_text()) == longer["options"] | {"bpr-mf": {}}
    Path("mine.toml").write_text("dim = 3")
    assert run([*line.split(), "-o", "mine.toml"]) == 2


def test_tuning_never_reads_the_test_part(town):
    split = PerUser().split(town)
    logs = split.as_log(), scrambled(split.as_log(), split.part == Part.TEST)
    first, second = (nextpoi.tune(log, "fpmc", trials=3, protocol="given", **BRIEF) for log in logs)
    assert first.fingerprint != second.fingerprint
    assert [t.ndcg for t in first.trials["fpmc"]] == [t.ndcg for t in second.trials["fpmc"]]


@pytest.mark.parametrize("name", [n for n in MODELS if model_class(n).learned])
def test_every_value_of_a_search_space_or_variant_is_allowed(name):
    kind = model_class(name)
    assert kind.search_space
    for key, values in kind.search_space.items():
        for value in values[:2] if isinstance(values, nextpoi.Between) else values:
            assert getattr(kind(**{key: value}).options, key) == value
    for options in (own for study in kind.variants.values() for own in study.values()):
        kind(**options)


def test_an_ablation_builds_each_graph_once_and_compares_with_the_whole(town, monkeypatch):
    built, original = [], hypergraphs.time_decay
    monkeypatch.setattr(
        hypergraphs, "time_decay", lambda *given: built.append(len(given)) or original(*given)
    )
    found = nextpoi.study("ablation", town, seeds=2, **BRIEF).evaluation
    # The memory check passes a fourth argument, and builds only a sample of the rows.
    assert (built.count(3), len(found.results)) == (1, 8)
    assert not found["without proximity"].options["proximity"]
    assert {r.comparisons["mrr"].rival for r in found.results[1:]} == {"mrhl"}


def test_the_ranker_does_without_a_group_of_features():
    log = patterns.rounds_of_three()
    groups = "visits,rhythm,sequence,recency,category,distance,area"
    found = evaluate(log, [nextpoi.Ranker(epochs=1), nextpoi.Ranker(epochs=1, without=groups)])
    assert found["ranker"].metrics["recall@1"] > 0.8 > found["ranker-2"].metrics["recall@1"]
    with pytest.raises(OptionError, match="Did you mean 'rhythm'"):
        nextpoi.Ranker(without="rythm")


def test_fusion_and_sweep(command):
    fusion = command("study fusion town.csv --set epochs=1")
    assert [r["model"] for r in fusion["results"]] == ["cascade", "linear", "adaptive", "frequent"]
    sweep = command("study sweep town.csv --model fpmc --vary dim=4,128 --set epochs=1")
    assert sweep["part"] == "validation"
    by_dim = {row["dim"]: row["MRR"] for row in sweep["findings"]["sweep-dim"]}
    assert by_dim == {r["options"]["dim"]: r["metrics"]["mrr"] for r in sweep["results"][:2]}


@pytest.mark.parametrize("option", ["time_encoding", "time_attention"])
def test_mrhls_extensions_start_as_the_plain_sum_and_then_read_the_times(town, option, tmp_path):
    queries = Queries.before(town, np.arange(0, len(town), 50))
    network = nextpoi.MRHL(**{option: True}).build(town)
    tables, visits = torch.randn(len(town.places), 192), queries.visits(latest=100)
    plain = torch.tensor(visits.toarray(), dtype=torch.float32) @ tables
    torch.testing.assert_close(
        network.fusion.pooled(queries, visits, tables), plain, atol=1e-4, rtol=1e-4
    )
    train(town, quick("mrhl", **{option: True})).save(tmp_path / "model")
    model = nextpoi.load(tmp_path / "model")
    first, second = (
        [(poi, f"2025-01-0{day}T0{day}:00Z") for poi, day in zip(("p1", "p2"), days, strict=True)]
        for days in ("19", "91")
    )
    assert model.recommend(history=first)[0].score != model.recommend(history=second)[0].score


def test_sparsity_groups_add_up(town):
    assert np.bincount(thirds(np.arange(20)[::-1])).tolist() == [6, 8, 6]
    study = nextpoi.study("sparsity", town, "recent", progress=False)
    for table in study.findings:
        rows = table.to_frame().filter(model="recent")
        assert rows["group"].to_list() == ["inactive", "normal", "active"]
        mean = (rows["MRR"] * rows["targets"]).sum() / study.evaluation.targets
        assert mean == pytest.approx(study.evaluation["recent"].metrics["mrr"])


def test_efficiency(town):
    found = nextpoi.study("efficiency", town, "bpr-mf", protocol="per-user", **BRIEF)
    [row], sizes = found.to_frame().to_dicts(), PerUser().split(town).train.sizes()
    assert row["parameters"] == 128 * (sizes["users"] + sizes["pois"])
    assert min(row["epoch, s"], row["latency, ms"], row["peak memory, MB"]) > 0


def test_the_mask_hides_the_targets_rivals():
    log = walks({"ann": "aaaabbbcac"})
    found = nextpoi.study(
        "leak", log, "recent", protocol="per-user", thresholds={"min_poi_checkins": 1}
    )
    assert [r.ranks.item() for r in found.evaluation.results] == [3, 1, 3, 1]
    assert names(found.evaluation)[1] == "recent, masked (INVALID)"
    assert "INVALID" in found.to_dict()["notes"][0]


def test_a_preset_sets_the_protocol_and_compares_counts(town):
    found = nextpoi.evaluate(town, preset="mrhl-tokyo", **BRIEF)
    assert (found.protocol, found["mrhl"].options["temperature"]) == ("per-user", 0.1)
    assert "where the paper has 494,807, 2,293 and 15,177" in found.notes[-1]
    assert "just as" in PRESETS["mrhl-nyc"].note({"checkins": 179_468, "users": 1083, "pois": 9989})


@pytest.mark.usefixtures("real_log")
def test_a_preset_reads_its_authors_file():
    found = evaluate(REAL_DATA / "formats/calgary.csv", "recent", preset="mcmg-calgary")
    assert (found.protocol, found.targets) == ("daily", 331)


def test_a_slip_in_a_search_space_stops_the_tuning(town, monkeypatch):
    monkeypatch.setattr(model_class("fpmc"), "search_space", {"dims": [8, 16]})
    with pytest.raises(OptionError, match="Did you mean 'dim'"):
        nextpoi.tune(town, "fpmc", **BRIEF)
