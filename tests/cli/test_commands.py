import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import nextpoi
from nextpoi.cli.app import app, run
from nextpoi.models.registry import MODELS
from tests.support import make_log, train


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, city):
    monkeypatch.chdir(tmp_path)
    nextpoi.write(city, "city.csv")
    train(city, "recent").save("city.nextpoi")


@pytest.fixture
def output(capsys):
    def of(command):
        assert run(shlex.split(command)) == 0
        return capsys.readouterr().out

    return of


@pytest.fixture
def document(output):
    return lambda command: json.loads(output(command + " --json"))


def process(command, **environment):
    arguments = [Path(sys.executable).with_name("nextpoi"), *shlex.split(command)]
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)


def test_simulate_convert_and_inspect(document, output):
    assert "simulated" in output("simulate -o a.csv --checkins 500 --users 9 --pois 40")
    assert document("convert a.csv -o a.parquet")["checkins"] == 500
    summary = document("inspect a.parquet")
    assert (summary["checkins"], summary["users"], summary["pois"]) == (500, 9, 40)
    assert summary["first"] == f"{pl.read_parquet('a.parquet')['time'].min():%FT%TZ}"
    assert "500 check-ins, 9 users, 40 POIs" in output("inspect a.csv")


def test_the_command_line_and_python_agree(document, city):
    assert document("train city.csv -o m.nextpoi --set epochs=2 --seed 3")["model"] == "ranker"
    model = nextpoi.train(city, options={"epochs": 2}, seed=3)
    command = "-k 3 --at 2024-06-01T08:10+09:00 --near 36.3,139.4 --within-km 5 --exclude p1,p2"
    asked = {"at": "2024-06-01T08:10+09:00", "near": (36.3, 139.4), "within_km": 5}
    expected = model.recommend("u1", k=3, exclude=["p1", "p2"], **asked)
    assert len(expected) == 3
    assert document(f"recommend m.nextpoi --user u1 {command}") == expected.to_dict()


def test_evaluate(document, output):
    found = document("evaluate city.csv --model popular,recent --protocol per-user --time-given")
    assert (found["protocol"], found["time_given"]) == ("per-user", True)
    popular, recent, yardstick = found["results"]
    assert yardstick["model"] == "frequent"
    assert recent["metrics"]["mrr"] > popular["metrics"]["mrr"]
    assert {"model", "train_seconds", "epochs", "revisits", "new_places"} <= recent.keys()
    table = output("evaluate city.csv --model recent --protocol per-user")
    assert f"{recent['metrics']['mrr']:.3f}" in table
    assert found["fingerprint"] in table
    assert "new places only" in output("evaluate city.csv --model nearby --new-only --seeds 2")


def test_set_overrides_a_config_file(document):
    Path("options.toml").write_text("layers = 1\n[mrhl]\nepochs = 9\ndim = 8\n")
    found = document(
        "evaluate city.csv --model mrhl --config options.toml --set epochs=1 --set mrhl.dim=32"
    )
    options = found["results"][0]["options"]
    assert (options["layers"], options["epochs"], options["dim"]) == (1, 1, 32)


def test_recommend_for_a_history_and_for_all(document):
    Path("history.csv").write_text("venue,time\np7,2024-02-01 10:00\n")
    answer = document("recommend city.nextpoi --history history.csv -k 1")
    assert answer["recommendations"][0]["poi"] == "p7"
    assert document("recommend city.nextpoi --all -o all.parquet -k 3")["users"] == 60
    assert pl.read_parquet("all.parquet")["rank"].to_list() == [1, 2, 3] * 60


def test_odd_ids_stay_text(document, output):
    ids = ["-5", "a,b", "[red]x", "\x1b[2Jy", "None"]
    places = {poi: {"lat": -33.9, "lon": -70.0} for poi in ids}
    train(make_log([("-1", poi, 0) for poi in ids], places), "frequent").save("odd.nextpoi")
    filters = """--only '-5,"a,b"' --only None --near -33.9,-70 --within-km 1"""
    found = document(f"recommend odd.nextpoi --user -1 {filters}")["recommendations"]
    assert [place["poi"] for place in found] == ["-5", "a,b", "None"]
    assert document("recommend odd.nextpoi --user None")["unknown_user"]
    table = output("recommend odd.nextpoi --user -1")
    assert "[red]x" in table
    assert "\x1b" not in table


def test_explanations_and_side_predictions(document, output):
    assert "Channel weights" in output("train city.csv -o m.nextpoi --model mcmg --set epochs=2")
    command = "recommend m.nextpoi --user u1 -k 2 --explain --next-category --next-region"
    asked = {"explain": True, "next_category": True, "next_region": True}
    expected = nextpoi.load("m.nextpoi").recommend("u1", k=2, **asked)
    assert document(command) == expected.to_dict()
    table = output(command)
    assert expected[0].explanation in table
    assert f"{expected.next_region[0].lat:.4f}" in table
    table = output("evaluate city.csv --model mcmg,ranker --set epochs=1")
    for title in ("Side predictions", "cross-region", "Channel weights", "Calibration error"):
        assert title in table


def test_regions(document, output, city):
    assert document("regions city.csv --regions 4") == nextpoi.regions("city.csv", 4).to_dict()
    table = output("regions city.csv")
    assert all(question in table for question in nextpoi.regions(city).to_frame()["question"])
    output("regions city.csv --regions 4 -o places.csv")
    sizes = pl.read_csv("places.csv")["region"].value_counts().sort("region")["count"]
    assert sizes.equals(nextpoi.regions(city, 4).to_frame("regions").sort("region")["POIs"])


def test_update_and_forget(document, output):
    Path("more.csv").write_text("user,poi,time\nzoe,moon,2025-01-05 10:00\n")
    assert document("update city.nextpoi more.csv -o copy.nextpoi")["users"] == 61
    assert document("recommend city.nextpoi --user zoe")["unknown_user"]
    assert "Added 1 check-in, 1 user and 1 POI" in output("update city.nextpoi more.csv")
    assert document("update city.nextpoi more.csv")["already_held"] == 1
    assert document("recommend city.nextpoi --user zoe")["recommendations"][0]["poi"] == "moon"
    assert "1 POI that no one else" in output("forget city.nextpoi --user zoe")
    assert document("recommend city.nextpoi --user zoe")["unknown_user"]
    assert not list(Path().glob(".*"))


def test_updates_at_the_same_time_all_count():
    command = [sys.executable, "-m", "nextpoi", "update", "city.nextpoi"]
    for name in "abc":
        Path(f"{name}.csv").write_text(f"user,poi,time\n{name},p1,2025-01-05 10:00\n")
    running = [subprocess.Popen([*command, f"{name}.csv"]) for name in "abc"]
    assert [one.wait() for one in running] == [0, 0, 0]
    assert set("abc") < set(nextpoi.load("city.nextpoi").log.users)


def test_models(document, output):
    described = {model["name"]: model for model in document("models")["models"]}
    assert described.keys() == MODELS.keys()
    assert described["nearby"]["needs"] == ["coordinates"]
    assert all(option["description"] for option in described["mrhl"]["options"].values())
    assert "temperature" in output("models")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.csv -o city.nextpoi", "missing.csv: No such file"),
        ("train city.csv -o city.nextpoi --column poi=spot", "no column 'spot'"),
        ("train empty.csv -o city.nextpoi", "empty.csv is empty"),
        ("train tiny.csv -o city.nextpoi", "no user has two training check-ins"),
        ("train tiny.csv -o city.nextpoi --model mrhl", "too small to split"),
        ("update city.nextpoi missing.csv", "missing.csv"),
        ("update city.csv city.csv", "not a nextpoi model"),
        ("update city.nextpoi city.csv -o tiny.csv", "is not a model"),
        ("forget city.nextpoi --user nobody", "not in the model"),
        ("regions tiny.csv", "Regions need coordinates"),
        ("regions city.csv --regions 0", "regions=0"),
        ("recommend city.nextpoi --user u1 --explain", "recent does not explain"),
        ("recommend city.nextpoi --user u1 --next-region", "--model mcmg"),
        ("evaluate tiny.csv", "too small to split"),
        ("train city.csv -o city.nextpoi --set epoch=3", "Did you mean 'epochs'"),
        ("train city.csv -o city.nextpoi --set epochs", "KEY=VALUE"),
        ("train city.csv -o city.nextpoi --set learning_rate=1e30", "NaN"),
        ("train city.csv -o city.nextpoi --epochs 3", "--epochs"),
        ("train city.csv -o city.nextpoi --config city.csv", "not TOML"),
        ("train city.csv -o city.nextpoi --seed -1", "seed"),
        ("train city.csv -o city.nextpoi --device tpu", "device"),
        ("train city.csv -o city.csv", "also an input"),
        ("train city.csv -o tiny.csv", "is not a model"),
        ("train city.csv -o " + "x" * 300, "too long"),
        ("inspect ~nobody-at-all/x", "No such file"),
        ("train city.csv -o m --model recent --set mrhl.bogus=1", "bogus"),
        ("train city.csv -o nowhere/model", "no folder"),
        ("train city.csv -o .", "is a folder"),
        ("train city.csv", "--output"),
        ("convert city.csv -o city.nextpoi", ".parquet or .csv"),
        ("evaluate city.csv --protocol random", "Choose from: timeline"),
        ("evaluate city.csv --part train", "'test' or 'validation'"),
        ("recommend city.csv --user 1", "not a nextpoi model"),
        ("recommend city.nextpoi", "--user ID"),
        ("recommend city.nextpoi --all", "-o FILE"),
        ("recommend city.nextpoi --user u1 --near here", "35.68,139.76"),
        ("recommend city.nextpoi --user u1 -k many", "many"),
        ("inspect .", "Is a directory"),
        ("fly", "fly"),
    ],
)
def test_a_mistake_is_named_and_harms_no_file(capsys, command, message):
    Path("empty.csv").touch()
    Path("tiny.csv").write_text("user,poi,time\n1,a,2024-01-01\n2,a,2024-01-02\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(shlex.split(command)) == 2
    captured = capsys.readouterr()
    assert message in captured.err
    assert not captured.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_real_process_exits_with_2_and_no_traceback():
    finished = process("inspect missing.csv")
    assert (finished.returncode, finished.stderr.count("\n")) == (2, 1)


def test_results_ignore_the_hash_seed_and_the_machines_zone():
    frame = pl.read_csv("city.csv").drop("tz_offset_min")
    frame.with_columns(pl.col("time").str.strip_suffix("Z")).write_csv("local.csv")
    command = "evaluate local.csv --model mrhl,recent --protocol daily --set epochs=1 --json"
    first, second = (
        json.loads(process(command, PYTHONHASHSEED=seed, TZ=zone).stdout)
        for seed, zone in (("1", "UTC"), ("2", "America/Lima"))
    )
    assert first["fingerprint"] == second["fingerprint"]
    assert [r["metrics"] for r in first["results"]] == [r["metrics"] for r in second["results"]]


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_every_commands_help_has_an_example_that_parses(command, output):
    shown = " ".join(output(f"{command} --help").split())
    example = re.search(r"Example: nextpoi (.*)", app[command].default_command.__doc__)[1]
    assert example in shown
    assert app.parse_args(example, exit_on_error=False)[0] is app[command].default_command


def test_the_demo():
    finished = process("demo --checkins 3000")
    assert finished.returncode == 0
    assert "epoch 1" in finished.stderr
    for expected in (
        "This data is simulated",
        "R@10",
        "mrhl",
        "goes next",
        "nextpoi serve",
    ):
        assert expected in finished.stdout


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("nextpoi.cli.app", "numpy torch polars numba"),
        ("nextpoi.evaluation.harness", "torch polars tzfpy cyclopts"),
        ("nextpoi.api", "torch"),
    ],
)
def test_heavy_libraries_load_only_when_needed(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert module in loaded
    assert not set(unwanted.split()) & set(loaded)
