"""Starting the service in one process or several."""

import gc
import logging
import os
import socket
from contextlib import ExitStack
from copy import deepcopy
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from nextpoi.errors import OptionError, needing_extra
from nextpoi.progress import Progress
from nextpoi.server.settings import ServerSettings

with needing_extra("server", "The server"):
    import uvicorn
    from fastapi import FastAPI

    from nextpoi.server.app import make_app
    from nextpoi.server.engine import Engine

_FOR_WORKERS = "NEXTPOI_WORKER_SETTINGS"


def _ready(settings: ServerSettings) -> tuple[FastAPI, Engine]:
    engine = Engine(settings)
    app = make_app(settings, engine)
    # An answer's products are small. On a busy machine, sharing them out costs ten times the work.
    threadpool_limits(1, "blas")
    gc.freeze()  # or a full collection would go over every library's objects between two answers
    return app, engine


def worker_app() -> FastAPI:
    return _ready(ServerSettings.model_validate_json(os.environ[_FOR_WORKERS]))[0]


def serve(settings: ServerSettings) -> None:
    logs = deepcopy(uvicorn.config.LOGGING_CONFIG)
    logs["loggers"]["nextpoi"] = {"handlers": ["default"], "level": logging.INFO}
    # Uvicorn's own access log would hold paths, which name users and places.
    shared: dict[str, Any] = {
        "access_log": False,
        "log_level": "warning",
        "log_config": logs,
        "ws": "none",
        "server_header": False,
    }
    app, engine = _ready(settings)  # with several workers too, so that a mistake is told once
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        Progress(show=True).say(
            f"Serving {settings.model} on http://{host}:{listener.getsockname()[1]} (the map; "
            f"the API is at /docs). Check-ins go to {engine.store.name}"
        )
        if settings.workers == 1:
            uvicorn.Server(uvicorn.Config(app, **shared)).run([listener])
            return
        engine.close()
        del app, engine
        os.environ[_FOR_WORKERS] = settings.model_dump_json()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory())
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            fd=listener.fileno(),
            workers=settings.workers,
            timeout_worker_healthcheck=60,
            **shared,
        )


def _listen(settings: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise OptionError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. Choose "
            "another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
