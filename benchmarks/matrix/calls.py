"""The Python calls, timed one after another in a process of their own."""

import json
import re
import sys
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.matrix.job import PROTOCOLS, Job, options_of
from benchmarks.processes import peak_mb, reset_peak


def time_calls(job, only):
    import nextpoi
    from nextpoi.evaluation.protocols import make_protocol
    from nextpoi.models.mrhl.hypergraphs import Hypergraphs

    def timed(title, call, repeats=1):
        if not re.search(only, title):
            return None
        reset_peak()
        seconds = []
        for turn in range(repeats):
            started = perf_counter()
            result = call(turn) if repeats > 1 else call()
            seconds.append(perf_counter() - started)
        print(json.dumps([title, median(seconds), peak_mb()]), flush=True)
        return result

    folder, file = job.folder, job.folder / "log.parquet"
    timed("read CSV", lambda: nextpoi.read(folder / "log.csv"))
    log = timed("read Parquet", lambda: nextpoi.read(file)) or nextpoi.read(file)
    timed("write", lambda: nextpoi.write(log, folder / "out.parquet"))
    timed("inspect, with a report", lambda: nextpoi.report(log, folder / "out.html"))
    timed(
        "regions, with a report", lambda: nextpoi.report(nextpoi.regions(log), folder / "out.html")
    )
    for name in PROTOCOLS:
        timed(f"protocol {name}", partial(_split, make_protocol(name), log))

    for name in job.models:
        if name == "mrhl":  # of a copy, or training would find them made
            options = nextpoi.MRHL().options
            timed("mrhl: graphs", lambda o=options: Hypergraphs.of(nextpoi.read(file), o, []))
        quiet = {"options": options_of(name), "progress": False}
        timed(f"{name}: evaluate", partial(nextpoi.evaluate, log, name, **quiet))
        saved, train = folder / name, partial(nextpoi.train, log, name, **quiet)
        model = timed(f"{name}: train", train)
        if not saved.exists():
            (model or train()).save(saved)
        del model
        model = timed(f"{name}: load", partial(nextpoi.load, saved)) or nextpoi.load(saved)
        timed(f"{name}: save", partial(model.save, folder / "copy.nextpoi"))
        for title, request in job.requests.items():
            if name != "recent" or "explain" not in request:
                timed(f"{name}: {title}", partial(_ask, job, model, request), repeats=15)
        timed(f"{name}: recommend for all", partial(model.recommend_all, progress=False))
        timed(f"{name}: update", partial(model.update, folder / "later.csv"))
        timed(f"{name}: forget", partial(model.forget, job.user))
        del model


def _split(protocol, log):
    from nextpoi.errors import DataError

    try:
        return protocol.split(log).train
    except DataError:  # its filter leaves nothing of this shape
        return None


def _ask(job, model, request, turn):
    return model.recommend(**job.varied(request, turn))


if __name__ == "__main__":
    time_calls(Job(Path(sys.argv[1]), sys.argv[3:]), sys.argv[2])
