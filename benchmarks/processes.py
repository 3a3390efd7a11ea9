"""Running the command line and the server as a user would, and measuring them from outside."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    output: bytes

    @property
    def document(self):
        return json.loads(self.output)


def run_process(command, quiet=True):
    """Peak memory is the resident set of the whole process."""
    started, errors = time.perf_counter(), subprocess.DEVNULL if quiet else None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(time.perf_counter() - started, peak_bytes / 1e6, output)


def run_nextpoi(*arguments, quiet=True):
    command = [sys.executable, "-m", "nextpoi", *map(str, arguments), "--json"]
    return run_process(command + ["--fresh"] * (arguments[0] == "evaluate"), quiet)


def memory_mb(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def peak_mb(pid="self"):
    return memory_mb(pid, "VmHWM")


def reset_peak():
    Path("/proc/self/clear_refs").write_text("5")


@contextmanager
def serving(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([sys.executable, *command, "--port", str(port)])
    try:
        while process.poll() is None:
            with suppress(ConnectionError):
                call(HTTPConnection("127.0.0.1", port), "GET", "/healthz")
                break
            time.sleep(0.1)
        yield port, process.pid
    finally:
        process.terminate()
        process.wait()


def call(connection, method, path, body=None):
    connection.request(
        method, path, body and json.dumps(body), {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return json.load(response)
