"""Each command's time and peak memory, and each Python call's time, on simulated logs.

    python -m benchmarks.interfaces --checkins 10000 1000000

MRHL and MCMG train for one epoch, and only on logs up to --networks-up-to check-ins.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat

import nextpoi
from benchmarks.processes import run_nextpoi

NETWORKS = ["mrhl", "mcmg"]
ONE_EPOCH = ["--set", "epochs=1", "--set", "patience=0"]


def time_commands(folder, checkins, models):
    csv, parquet = folder / "log.csv", folder / "log.parquet"
    commands = {
        "simulate": ["simulate", "-o", csv, "--checkins", checkins],
        "convert CSV": ["convert", csv, "-o", parquet],
        "inspect Parquet": ["inspect", parquet],
        "regions": ["regions", parquet],
    }
    more = folder / "more.csv"
    rows = (f"u{n % 90},p{n * 7 % 450},2025-01-02T10:{n % 60:02}Z\n" for n in range(1000))
    more.write_text("user,poi,time\n" + "".join(rows))
    for name in models:
        chosen, file = ["--model", name, *ONE_EPOCH * (name in NETWORKS)], folder / name
        commands |= {
            f"evaluate {name}": ["evaluate", parquet, *chosen],
            f"train {name}": ["train", parquet, "-o", file, *chosen],
            f"recommend {name}": ["recommend", file, "--user", "u1"],
            f"recommend --all {name}": ["recommend", file, "--all", "-o", folder / "all.parquet"],
            f"update {name}": ["update", file, more],
            f"forget {name}": ["forget", file, "--user", "u2"],
        }
    for title, command in commands.items():
        measured = run_nextpoi(*command)
        print(f"  {title:26}{measured.seconds:8.1f} s{measured.peak_mb:8,.0f} MB", flush=True)


def time_calls(file):
    model = nextpoi.load(file)
    calls = {
        "load": (partial(nextpoi.load, file), 3),
        "user": (partial(model.recommend, "u1"), 200),
        "user, at": (partial(model.recommend, "u1", at="2024-12-01T08:00+09:00"), 50),
        "user, near": (partial(model.recommend, "u1", near=(36.3, 139.4), within_km=2), 50),
        "history": (partial(model.recommend, history=[("p1", "2024-12-01 08:00")] * 20), 50),
        "history, with zones": (
            partial(model.recommend, history=[("p1", "2024-12-01T08:00Z")] * 20),
            50,
        ),
    }
    if file.name != "recent":
        calls["user, explain"] = partial(model.recommend, "u1", explain=True), 20
    for title, (call, times) in calls.items():
        print(f"  {title:26}{median(repeat(call, number=1, repeat=times)) * 1e3:8.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkins", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--networks-up-to", type=int, default=1_000_000)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as root:
        files = []
        for checkins in arguments.checkins:
            models = ["ranker", "recent", *NETWORKS * (checkins <= arguments.networks_up_to)]
            folder = Path(root, str(checkins))
            folder.mkdir()
            print(f"Command line, {checkins:,} check-ins")
            time_commands(folder, checkins, models)
            files += [folder / name for name in models]
        # Last, because a child's peak memory starts from its parent's.
        for file in files:
            print(f"Python, {file.name} on {int(file.parent.name):,} check-ins")
            time_calls(file)


if __name__ == "__main__":
    main()
