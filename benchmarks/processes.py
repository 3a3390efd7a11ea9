"""Running the command line as a user would, and measuring it from outside."""

import json
import os
import subprocess
import sys
from time import perf_counter
from typing import NamedTuple


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    document: dict


def run_nextpoi(*arguments, quiet=True):
    """Run a command with --json. Peak memory is the resident set of the whole process."""
    command = [sys.executable, "-m", "nextpoi", *map(str, arguments), "--json"]
    command += ["--fresh"] * (arguments[0] == "evaluate")
    started = perf_counter()
    errors = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(perf_counter() - started, peak_bytes / 1e6, json.loads(output))
