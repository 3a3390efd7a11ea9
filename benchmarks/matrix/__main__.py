"""Time and peak memory of every feature, through Python, the command line and HTTP. Linux only.

    python -m benchmarks.matrix                                # all the simulated logs
    python -m benchmarks.matrix 1m visits.csv --models mrhl --only train --through cli

A log is a file, or one of 10k, 1m, 10m, downtown, heavy-user and three-each.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.matrix.commands import time_commands, time_start
from benchmarks.matrix.job import Job
from benchmarks.matrix.routes import time_routes

SIMULATED = ["10k", "1m", "10m", "downtown", "heavy-user", "three-each"]
# The networks rank every place for every query, which would take hours on the others.
FOR_NETWORKS = {"10k", "downtown", "heavy-user"}
# A command is the Python call and a start-up, so on the other logs these are timed only once.
LONG, IN_FULL = "evaluate|train|recommend for all", {"10k", "1m"}


def time_calls(job, only):
    # This process loads no library, since a child's peak memory starts from its parent's.
    command = [sys.executable, "-m", "benchmarks.matrix.calls", job.folder, only, *job.models]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        yield from map(json.loads, child.stdout)
    if child.returncode:
        raise RuntimeError("The Python calls failed")


INTERFACES = {"cli": time_commands, "python": time_calls, "http": time_routes}


def cell(seconds, megabytes):
    time = f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
    return f"{time}, {megabytes / 1000:.2f} GB"


def measure(log, given):
    has_networks = log in FOR_NETWORKS or log not in SIMULATED
    models = given.models or ["ranker", "recent", *["mrhl", "mcmg"] * has_networks]
    rows = defaultdict(dict)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "benchmarks.matrix.shapes", log, folder], check=True)
        for interface in given.through:
            is_repeat = interface == "python" and "cli" in given.through and log not in IN_FULL
            only = f"^(?!.*: ({LONG})$).*({given.only})" if is_repeat else given.only
            for title, *cost in INTERFACES[interface](Job(Path(folder), models), only):
                rows[title][interface] = cell(*cost)
                print(log, interface, title, cell(*cost), sep=" | ", file=sys.stderr, flush=True)
    print(f"\n| {log} | {' | '.join(given.through)} |\n|---|{'---|' * len(given.through)}")
    for title, cells in sorted(rows.items(), key=lambda row: row[0].rpartition(":")[0]):
        print(
            f"| {title} | {' | '.join(cells.get(name, '') for name in given.through)} |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("logs", nargs="*", default=SIMULATED)
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=[*INTERFACES])
    given = parser.parse_args()
    if given.through == ["http"]:
        parser.error("http serves the models that python or cli has trained; add one of those")
    for title, *cost in time_start():
        print(f"{title}: {cell(*cost)}", flush=True)
    for log in given.logs:
        measure(log, given)


main()
