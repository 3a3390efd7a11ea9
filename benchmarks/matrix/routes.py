"""The routes, from one client."""

import re
from functools import partial
from http.client import HTTPConnection
from statistics import median
from time import perf_counter

from benchmarks.matrix.job import FOR_LATER
from benchmarks.processes import call, peak_mb, serving


def time_routes(job, only):
    for name in job.models:
        started = perf_counter()
        store = job.folder / f"{name}.sqlite"
        with serving("-m", "nextpoi", "serve", job.folder / name, "--store", store) as (port, pid):
            yield f"{name}: load", perf_counter() - started, peak_mb(pid)
            send = partial(call, HTTPConnection("127.0.0.1", port))
            for title, requests in _requests(job, name).items():
                if re.search(only, title := f"{name}: {title}"):
                    yield title, median(_seconds(send, r) for r in requests), peak_mb(pid)


def _seconds(send, request):
    started = perf_counter()
    send(*request)
    return perf_counter() - started


def _requests(job, name):
    def later(turn):
        own = {"user": job.user, "poi": job.history[0]["poi"], "time": FOR_LATER}
        return {"checkins": [own | {"id": f"{turn}-{n}"} for n in range(1000)]}

    return {
        **{
            title: [("POST", "/v1/recommend", job.varied(request, turn)) for turn in range(15)]
            for title, request in job.requests.items()
            if name != "recent" or "explain" not in request
        },
        "find a place": [("GET", f"/v1/pois?q={turn}") for turn in range(5)],
        "update": [("POST", "/v1/checkins", later(turn)) for turn in range(3)],
        "forget": [("DELETE", f"/v1/users/{job.user}")],
    }
