"""Parameters, epoch time, latency and peak memory, each model in a fresh process."""

import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter

import numpy as np

from nextpoi.errors import ModelError, NextPoiError
from nextpoi.evaluation.harness import Harness
from nextpoi.evaluation.outcomes import Outcome
from nextpoi.models.contract import Model
from nextpoi.progress import Progress
from nextpoi.ranking.ranks import top_places
from nextpoi.shelf import Kept
from nextpoi.studies.study import Study
from nextpoi.tables import Table

_TIMED_QUERIES = 200
_COLUMNS = {
    "model": "",
    "parameters": ",",
    "epoch, s": ".2f",
    "training, s": ".1f",
    "latency, ms": ".2f",
    "peak memory, MB": ",.0f",
    "NDCG@10": ".3f",
}
_NOTE = (
    "An epoch and a single query's top 20 are medians. Memory is the resident set of a process "
    "that holds the log, trains and scores; it leaves out a GPU's."
)


def efficiency(harness: Harness, models: Mapping[str, Model]) -> Study:
    def measured(label: str, model: Model) -> tuple[list[Outcome], list[dict[str, float]]]:
        def run(seed: int) -> Kept:
            harness.progress.say(f"Measuring {label} (seed {seed})")
            return _in_a_process(harness, model, seed)

        kept = [harness.kept("efficiency", model, s, lambda s=s: run(s)) for s in harness.seeds]  # type: ignore[misc]
        return [*map(Outcome.of, kept)], [facts for facts, _ in kept]

    found, failures = harness.each(models, measured)
    results, rows = [], []
    for label, (outcomes, costs) in found.items():
        results.append(result := harness.summary(label, models[label], outcomes))
        epochs = [epoch.seconds for curve in result.curves for epoch in curve]
        latency, peak = (
            float(np.mean([cost[key] for cost in costs])) for key in ("latency_ms", "peak_mb")
        )
        epoch = float(np.median(epochs)) if epochs else None
        rows.append(
            [
                label,
                outcomes[0].fit.parameters or None,
                epoch,
                result.train_seconds,
                latency,
                peak,
                result.metrics["ndcg@10"],
            ]
        )
    table = Table("efficiency", "What each model costs", _COLUMNS, rows, _NOTE)
    return Study("efficiency", ", ".join(models), harness.evaluation(results, failures), [table])


def _in_a_process(harness: Harness, model: Model, seed: int) -> Kept:
    """Pickle passes only through pipes, between this process and its own child."""
    if type(model).__module__ == "__main__" or "<locals>" in type(model).__qualname__:
        raise ModelError(
            f"{model.name} is measured in a new process. Define it in a module of its own."
        )
    job = harness.split, harness.protocol, harness.settings, model, seed
    program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import _child; _child()"
    done = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(job), capture_output=True, check=False
    )
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(last or f"{model.name}'s process was killed, perhaps for want of memory.")
    return pickle.loads(done.stdout)


def _child() -> None:
    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    split, protocol, settings, model, seed = pickle.load(sys.stdin.buffer)
    harness = Harness(split, protocol, settings, Progress())
    try:
        facts, ranks = harness.run(model, seed).to_keep()
    except NextPoiError as error:
        sys.exit(str(error))
    seconds = []
    for query in np.linspace(0, len(harness.rows) - 1, _TIMED_QUERIES, dtype=np.int64):
        one, started = harness.queries[query : query + 1], perf_counter()
        list(top_places(model, one))
        seconds.append(perf_counter() - started)
    pickle.dump(
        (facts | {"latency_ms": 1000 * float(np.median(seconds)), "peak_mb": _peak_mb()}, ranks),
        answer,
    )
    answer.flush()


def _peak_mb() -> float:
    """On Linux, `getrusage` would also count the parent, whose peak a child inherits."""
    if (status := Path("/proc/self/status")).exists():
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
