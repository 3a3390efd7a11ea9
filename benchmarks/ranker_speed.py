"""The ranker's `evaluate` against one epoch of the literal MRHL, and the time of one request.

    python -m benchmarks.ranker_speed LOG

Both train under `per-user`, and `evaluate` scores the validation part. Requests are then timed on
LOG, and in turns on two simulated logs that differ only in their number of places.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.processes import run_nextpoi

CHECKINS, CATALOGUES = 2_000_000, (5_000, 500_000)


def literal_epoch(path):
    import nextpoi
    from benchmarks.mrhl_step import make_trainers
    from nextpoi.evaluation.protocols import PerUser

    split = PerUser().split(nextpoi.read(path))
    run = nextpoi.Run(split.train_targets, device="cpu", epochs=1)
    return make_trainers(split.train, run)["literal"].train().curve[0].seconds


def request_ms(files, **asked):
    """Medians over users, each asked once, so that nothing of theirs is in cache."""
    import nextpoi

    models, times = [nextpoi.load(file) for file in files], [[] for _ in files]
    for user in range(1000):
        for model, own in zip(models, times, strict=True):
            started = perf_counter()
            model.recommend(model.log.users[user % len(model.log.users)], **asked)
            own.append(perf_counter() - started)
    return [median(own) * 1e3 for own in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    log = parser.parse_args().log

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{name}.nextpoi") for name in ("log", *CATALOGUES)]
        run_nextpoi("train", log, "-o", files[0], "--device", "cpu")
        for file, pois in zip(files[1:], CATALOGUES, strict=True):
            simulated = file.with_suffix(".parquet")
            run_nextpoi("simulate", "-o", simulated, "--checkins", CHECKINS, "--pois", pois)
            run_nextpoi("train", simulated, "-o", file)
        command = [
            "evaluate",
            log,
            "--model",
            "ranker",
            "--protocol",
            "per-user",
            "--device",
            "cpu",
        ]
        # Before anything large is loaded here: a child's peak memory starts from its parent's.
        runs = [run_nextpoi(*command, "--part", "validation") for _ in range(3)]
        literal = literal_epoch(log)

        seconds = median(run.seconds for run in runs)
        training = median(run.document["results"][0]["train_seconds"] for run in runs)
        print(f"An epoch of the literal MRHL: {literal:.1f} s")
        print(f"evaluate, training: {training:.1f} s, {training / literal:.2f} of that")
        print(f"evaluate, start to exit: {seconds:.1f} s, {seconds / literal:.2f} of that")
        print(f"evaluate, peak: {max(run.peak_mb for run in runs):,.0f} MB")
        print(f"{'recommend, ms':16}{'LOG':>8}{CATALOGUES[0]:>10,}{CATALOGUES[1]:>10,}{'ratio':>8}")
        requests = {"user": {}, "at": {"at": "2025-01-02T08:00Z"}, "new_only": {"new_only": True}}
        requests |= {"exclude": {"exclude": "p1"}, "a new place": {"history": ["p1", "unseen"]}}
        for title, asked in requests.items():
            own, few, many = request_ms(files, **asked)
            print(f"{title:16}{own:8.2f}{few:10.2f}{many:10.2f}{many / few:8.2f}")


if __name__ == "__main__":
    main()
