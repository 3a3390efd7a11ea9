"""Peak memory and epoch time of `nextpoi train` on a simulated log of the paper's Gowalla size.

python -m benchmarks.mrhl_scale
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import run_nextpoi

CHECKINS, USERS, POIS = 1_450_159, 22_810, 24_038


def count_entries(path):
    import nextpoi
    from nextpoi.models.mrhl.hypergraphs import Hypergraphs

    graphs = Hypergraphs.of(nextpoi.read(path), nextpoi.MRHL().options, [])
    return [graph.nnz for graph in graphs.views.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        log, model = Path(folder, "log.parquet"), Path(folder, "model.nextpoi")
        run_nextpoi("simulate", "-o", log, "--checkins", CHECKINS, "--users", USERS, "--pois", POIS)
        options = ["--set", f"epochs={arguments.epochs}", "--device", arguments.device]
        trained = run_nextpoi("train", log, "-o", model, "--model", "mrhl", *options, quiet=False)
        # Last, because a child's peak memory starts from its parent's.
        frequency, decay, proximity = count_entries(log)
    print(f"Entries: {frequency:,} frequency, {decay:,} time decay, {proximity:,} proximity")
    print(f"train: {trained.seconds:.0f} s in all, peak {trained.peak_mb:,.0f} MB")


if __name__ == "__main__":
    main()
