"""The commands, each timed from start to exit."""

import re
import sys
from statistics import median

from benchmarks.matrix.job import FOR_LATER, options_of
from benchmarks.processes import run_nextpoi, run_process


def time_start():
    programs = {
        "nextpoi --help": ["-m", "nextpoi", "--help"],
        "import torch": ["-c", "import torch"],
    }
    rounds = [[run_process([sys.executable, *p]) for p in programs.values()] for _ in range(7)]
    for title, runs in zip(programs, zip(*rounds, strict=True), strict=True):
        yield title, median(run.seconds for run in runs), runs[0].peak_mb


def time_commands(job, only):
    folder, log = job.folder, job.folder / "log.parquet"
    table, report = folder / "out.parquet", ["--report", folder / "out.html"]
    commands = {
        "read CSV": ["convert", folder / "log.csv", "-o", table],
        "inspect, with a report": ["inspect", log, *report],
        "regions, with a report": ["regions", log, *report],
        "protocol timeline": ["split", log, "-o", table],
    }
    for name in job.models:
        file, copy = folder / name, ["-o", folder / "copy.nextpoi"]
        chosen = ["--model", name, *(f"--set={k}={v}" for k, v in options_of(name).items())]
        commands |= {
            f"{name}: evaluate": ["evaluate", log, *chosen, *report],
            f"{name}: train": ["train", log, "-o", file, *chosen],
            f"{name}: recommend": ["recommend", file, "--user", job.user, "--at", FOR_LATER],
            f"{name}: recommend for all": ["recommend", file, "--all", "-o", table],
            f"{name}: update": ["update", file, folder / "later.csv", *copy],
            f"{name}: forget": ["forget", file, "--user", job.user, *copy],
        }
    for title, command in commands.items():
        if re.search(only, title) or (command[0] == "train" and not command[3].exists()):
            yield title, *run_nextpoi(*command)[:2]
