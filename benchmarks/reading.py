"""Reading and indexing a CSV, against pandas. Run: python -m benchmarks.reading"""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import nextpoi
from nextpoi.reading.writing import log_to_frame

# Each is timed in a process of its own, after its imports, and prints seconds and peak memory.
READERS = {
    "nextpoi": ("from nextpoi.api import read", "assert len(read(path)) == rows"),
    "pandas": (
        "import pandas as pd",
        """
frame = pd.read_csv(path, dtype={"user_id": str, "place_id": str})
frame["visited_at"] = pd.to_datetime(frame["visited_at"], format="ISO8601")
for column in ("user_id", "place_id", "category"):
    frame[column] = pd.factorize(frame[column])[0]
assert len(frame.sort_values(["user_id", "visited_at"])) == rows
""",
    ),
}
PROGRAM = """
import re, sys, time
{0}
path, rows, started = sys.argv[1], int(sys.argv[2]), time.perf_counter()
{1}
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - started, int(peak_kb) * 1024 / 1e6)
"""
EXPORTS = [(10**6, "by time"), (10**7, "by time"), (10**7, "shuffled"), (10**7, "offsets")]


def write_export(path, rows, kind):
    """As an app would: local times, and coordinates and a category on every row."""
    spelling = "%FT%T%:z" if kind == "offsets" else "%F %T"
    frame = log_to_frame(nextpoi.simulate(rows)).select(
        user_id="user",
        place_id="poi",
        visited_at=pl.col("time").dt.convert_time_zone("Asia/Tokyo").dt.strftime(spelling),
        latitude=pl.col("lat").round(6),
        longitude=pl.col("lon").round(6),
        category="category",
    )
    if kind == "shuffled":
        frame = frame.sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv(path)


def measure(reader, path, rows):
    command = [sys.executable, "-c", PROGRAM.format(*READERS[reader]), path, str(rows)]
    return [float(value) for value in subprocess.check_output(command).split()]


def main():
    print("rows        kind      nextpoi s, MB    pandas s, MB   times faster")
    with tempfile.TemporaryDirectory() as folder:
        for rows, kind in EXPORTS:
            write_export(path := Path(folder, "visits.csv"), rows, kind)
            ours, theirs = (measure(reader, path, rows) for reader in READERS)
            cells = "".join(f"{seconds:9.2f}{mb:7.0f}" for seconds, mb in (ours, theirs))
            print(f"{rows:<12,}{kind:8}{cells}{theirs[0] / ours[0]:10.1f}", flush=True)


if __name__ == "__main__":
    main()
