"""The routes."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from pydantic_core import to_json

from nextpoi.data.clock import DAY
from nextpoi.errors import DataError, OptionError, StoreError
from nextpoi.reading.table import cell_text
from nextpoi.reading.visits import read_visits
from nextpoi.recommender.answers import Answer
from nextpoi.server import lookups, schemas
from nextpoi.server.engine import Engine, Outcome
from nextpoi.server.guard import Guard, page_policy
from nextpoi.server.settings import ServerSettings
from nextpoi.server.wording import with_field_names, worded

Found = TypeVar("Found")
Id = Annotated[str, InPath(max_length=schemas.LONGEST_TEXT)]

_PAGE = Path(__file__).with_name("page")
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem} for status in (400, 401, 403, 404, 413, 422, 503)
}
_log = logging.getLogger("nextpoi")


def make_app(settings: ServerSettings, engine: Engine) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        engine.close()

    summary = "Where will someone go next? Times follow the same rules as in a file."
    app = FastAPIOffline(
        title="nextpoi",
        version=version("nextpoi"),
        summary=summary,
        lifespan=lifespan,
        responses=_PROBLEMS,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    registry = CollectorRegistry()
    _add_recommending(app, engine)
    _add_changes(app, engine, registry)
    _add_lookups(app, engine, settings)
    _add_operations(app, engine, settings, registry)
    _add_problems(app)
    app.add_middleware(Guard, settings=settings, registry=registry)
    if settings.token:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app


def _json(content: bytes) -> Response:
    """Answers are made here, so FastAPI need not spend a third of a request checking them."""
    return Response(content, media_type="application/json")


def _answer_or_problem(outcome: Outcome) -> bytes:
    if isinstance(outcome, DataError | OptionError):
        return to_json({"detail": with_field_names(outcome.args[0])})
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _add_recommending(app: FastAPI, engine: Engine) -> None:
    @app.post("/v1/recommend", response_model=Answer, tags=["recommend"])
    async def recommend(question: schemas.Question) -> Response:
        """Where a user will go next. It answers as `nextpoi recommend --json` does."""
        if isinstance(outcome := await engine.ask(question), Exception):
            raise outcome
        return _json(outcome)

    @app.post("/v1/recommend/batch", response_model=schemas.Answers, tags=["recommend"])
    async def recommend_batch(questions: schemas.Questions) -> Response:
        outcomes = await asyncio.gather(*map(engine.ask, questions.requests))
        return _json(b'{"results":[%b]}' % b",".join(map(_answer_or_problem, outcomes)))


def _add_changes(app: FastAPI, engine: Engine, registry: CollectorRegistry) -> None:
    stored = Counter("nextpoi_checkins", "Check-ins stored, without retries.", registry=registry)

    @app.post("/v1/checkins", tags=["change"])
    def update(body: schemas.Checkins) -> schemas.Accepted:
        """Store check-ins, all or none. Once this answers, they count in every recommendation."""
        records = [checkin.record() for checkin in body.checkins]
        visits, notes = read_visits(records, body.reading(), engine.live.recommender.log)
        added = engine.store.add(
            visits, [None if c.id in (None, "") else str(c.id) for c in body.checkins]
        )
        stored.inc(added)
        if any(visit.time > time.time_ns() // 1000 + DAY for visit in visits):
            notes.append("A check-in is dated in the future, and counts as the latest until then.")
        notes = [*map(with_field_names, notes)]
        return schemas.Accepted(added_checkins=added, already_held=len(visits) - added, notes=notes)

    @app.delete("/v1/users/{user:path}", tags=["change"])
    async def forget(user: Id) -> schemas.Forgotten:
        """Remove a user from the store and from what is served, now and after a restart."""
        user = _found(cell_text(user) or None, "user")
        held = await engine.run(lambda live: len(live.pasts.rows(user)))
        await asyncio.to_thread(engine.store.delete, user)
        await engine.run(lambda _: None)
        note = (
            "The model file holds what it had of them until you run nextpoi update with the store."
        )
        return schemas.Forgotten(removed_checkins=held, notes=[note])


def _found(what: Found | None, kind: str) -> Found:
    if what is None:
        raise HTTPException(404, f"There is no such {kind}.")
    return what


def _add_lookups(app: FastAPI, engine: Engine, settings: ServerSettings) -> None:
    @app.get("/v1/pois", tags=["look up"])
    async def pois(
        q: str = "", limit: Annotated[int, Query(ge=1, le=20_000)] = 20
    ) -> schemas.Places:
        """Public places whose id, name or category holds `q`, the most visited first."""
        return await engine.run(lambda live: lookups.public_places(live, q, limit))

    @app.get("/v1/pois/{poi:path}", tags=["look up"])
    async def poi(poi: Id, user: str | None = None) -> schemas.Place:
        """A private place is found only if `user` has been there."""
        return _found(await engine.run(lambda live: lookups.place(live, poi, user)), "place")

    @app.get("/v1/users", tags=["look up"])
    async def users(
        prefix: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 20
    ) -> schemas.Users:
        return await engine.run(lambda live: lookups.users(live, prefix, limit))

    @app.get("/v1/users/{user:path}", tags=["look up"])
    async def history(
        user: Id, limit: Annotated[int, Query(ge=1, le=schemas.LONGEST_HISTORY)] = 20
    ) -> schemas.History:
        """A user's latest check-ins, oldest first."""
        return _found(
            await engine.run(lambda live: lookups.history(live, cell_text(user), limit)), "user"
        )

    @app.get("/v1/model", tags=["look up"])
    async def model() -> schemas.About:
        return await engine.run(lambda live: lookups.about(live, settings.tile_url, engine.refused))


def _add_operations(
    app: FastAPI, engine: Engine, settings: ServerSettings, registry: CollectorRegistry
) -> None:
    shown = registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(shown := CollectorRegistry())
    else:
        ProcessCollector(registry=registry)

    @app.get("/healthz", tags=["operate"])
    def health() -> schemas.Health:
        """200 once the model is ready, and for as long as the store can be read."""
        engine.store.position()
        return schemas.Health(status="ok")

    @app.get("/metrics", response_class=Response, tags=["operate"])
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(shown), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(
            _PAGE / "index.html", headers={"Content-Security-Policy": page_policy(settings)}
        )

    app.mount("/page", StaticFiles(directory=_PAGE))


def _add_problems(app: FastAPI) -> None:
    def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
        return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)

    @app.exception_handler(DataError)
    @app.exception_handler(OptionError)
    async def mistaken(_: Request, error: Exception) -> JSONResponse:
        return problem(422, with_field_names(error.args[0]))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        if request.method == "POST" and "json" not in request.headers.get("content-type", ""):
            return problem(422, "Send JSON, with the header Content-Type: application/json")
        return problem(422, "; ".join(dict.fromkeys(map(worded, error.errors()[:3]))))

    @app.exception_handler(StoreError)
    async def unavailable(_: Request, error: StoreError) -> JSONResponse:
        _log.error("%s", error)
        return problem(
            503, "The store cannot be used just now. It is safe to try again.", {"Retry-After": "1"}
        )
