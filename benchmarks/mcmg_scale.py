"""Peak memory of training MCMG on simulated logs with more and more places.

    python -m benchmarks.mcmg_scale

Each has three check-ins for two places. `train` runs one epoch with validation and one without.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import run_nextpoi


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pois", type=int, nargs="+", default=[25_000, 100_000])

    with tempfile.TemporaryDirectory() as folder:
        log, model = Path(folder, "log.parquet"), Path(folder, "model.nextpoi")
        for pois in parser.parse_args().pois:
            run_nextpoi("simulate", "-o", log, "--checkins", pois * 3 // 2, "--pois", pois)
            trained = run_nextpoi("train", log, "-o", model, "--model", "mcmg", "--set", "epochs=1")
            print(f"{pois:9,} places: {trained.seconds:5.0f} s, peak {trained.peak_mb:6,.0f} MB")


if __name__ == "__main__":
    main()
