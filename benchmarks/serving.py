"""The server over loopback, against an empty FastAPI route. It needs wrk.

Run: python -m benchmarks.serving LOG
"""

import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import nextpoi
from benchmarks.processes import call, memory_mb, serving

EMPTY = """
import sys, uvicorn, fastapi
app = fastapi.FastAPI()
@app.get("/healthz")
@app.post("/v1/recommend")
async def empty():
    return {}
uvicorn.run(app, port=int(sys.argv[2]), access_log=False, log_level="warning")
"""
# Each request is for the next of the log's users. One with `at` is always worked out afresh.
SCRIPT = """
local bodies, sent = {%s}, 0
request = function()
  sent = sent + 1
  local json = {["Content-Type"] = "application/json"}
  return wrk.format("POST", "/v1/recommend", json, bodies[sent %% #bodies + 1])
end
done = function(all, latency)
  local e = all.errors
  print("=", all.requests, all.duration, latency:percentile(50), latency:percentile(99),
    e.status + e.read + e.write + e.timeout)
end
"""


def load(port, script, clients, seconds):
    """Requests, requests a second, and the median and 99th percentile in ms."""
    command = [
        "wrk",
        "-t1",
        f"-c{clients}",
        f"-d{seconds}s",
        "-s",
        script,
        f"http://127.0.0.1:{port}",
    ]
    output = subprocess.check_output(command, text=True).rpartition("=")[2]
    requests, microseconds, p50, p99, errors = map(float, output.split())
    assert not errors
    return requests, 1e6 * requests / microseconds, p50 / 1000, p99 / 1000


def mixed(port, rounds):
    """64 clients, each posting a check-in at a place of its own and then asking."""

    def client(number):
        connection, user, own = HTTPConnection("127.0.0.1", port), f"c{number}", f"own-{number}"
        for step in range(rounds):
            checkin = {
                "user": user,
                "poi": own,
                "time": f"2030-01-01T{step // 60:02}:{step % 60:02}Z",
            }
            assert (
                call(connection, "POST", "/v1/checkins", {"checkins": [checkin]})["added_checkins"]
                == 1
            )
            answer = call(connection, "POST", "/v1/recommend", {"user": user})
            assert (answer["history_length"], answer["unknown_pois"]) == (step + 1, [own])
            assert {r["poi"] for r in answer["recommendations"] if "own-" in r["poi"]} <= {own}

    started = time.perf_counter()
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(client, range(64)))
    rate = 128 * rounds / (time.perf_counter() - started)
    print(f"64 clients, {128 * rounds:,} reads and writes, all right: {rate:,.0f} a second")


def soak(port, pid, script, requests):
    sent = 0
    while sent < requests:
        sent += load(port, script, 64, 30)[0]
        print(f"After {sent:,.0f} requests: {memory_mb(pid, 'VmRSS'):.1f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--models", nargs="+", default=["ranker", "mrhl", "mcmg"])
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--soak", type=int, default=1_000_000)
    given = parser.parse_args()
    log = nextpoi.read(given.log)
    with tempfile.TemporaryDirectory() as folder:
        repeated = [{"user": user} for user in log.users]
        fresh = [body | {"at": "2030-01-01T08:10Z"} for body in repeated]
        bodies = {"fresh": fresh, "repeated": repeated, "mixed": fresh + 3 * repeated}
        scripts = {kind: Path(folder, f"{kind}.lua") for kind in bodies}
        for kind, script in scripts.items():
            script.write_text(SCRIPT % ",".join(f"[==[{json.dumps(b)}]==]" for b in bodies[kind]))
        commands = {"empty": ("-c", EMPTY)}
        for name in given.models:
            options = {} if name == "ranker" else {"epochs": 1, "patience": 0}
            nextpoi.train(log, name, options=options, progress=False).save(Path(folder, name))
            commands[name] = "-m", "nextpoi", "serve", Path(folder, name)
        print("route   answers  clients  a second   p50 ms   p99 ms")
        for name, command in commands.items():
            with serving(*command) as (port, _):
                load(port, scripts["repeated"], 64, 2)
                for kind, clients in (("fresh", 1), ("fresh", 64), ("repeated", 64)):
                    _, rate, p50, p99 = load(port, scripts[kind], clients, given.seconds)
                    print(
                        f"{name:8}{kind:9}{clients:7}{rate:10,.0f}{p50:9.2f}{p99:9.2f}", flush=True
                    )
        with serving(*commands[given.models[0]]) as (port, pid):
            mixed(port, 50)
            soak(port, pid, scripts["mixed"], given.soak)


if __name__ == "__main__":
    main()
