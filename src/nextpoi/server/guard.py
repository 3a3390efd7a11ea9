"""What every request passes first: its host, origin, token and size. It also keeps the metrics."""

import hmac
import logging
import traceback
from time import perf_counter
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, Histogram
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpoi.server.schemas import LARGEST_BODY
from nextpoi.server.settings import ServerSettings

# These hold no data. Whatever else is added needs the token.
_OPEN = {"/", "/healthz", "/docs", "/openapi.json"}
_OPEN_FOLDERS = ("/page/", "/static-offline-docs/")
_TOO_LARGE = f"The body is past the limit of {LARGEST_BODY:,} bytes. Send it in parts."
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_log = logging.getLogger("nextpoi")


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings, registry: CollectorRegistry) -> None:
        self.app, self.settings = app, settings
        names = {"localhost", "127.0.0.1", "::1", settings.host, *settings.allowed_hosts}
        # Away from loopback its names are not known unless they are given, and the token guards it.
        is_known = settings.is_loopback or settings.allowed_hosts
        self._hosts = {name.lower().encode() for name in names} if is_known else None
        self._token = settings.token and settings.token.encode()
        self._seconds = Histogram(
            "nextpoi_request_seconds",
            "Time to answer.",
            ["route", "status"],
            registry=registry,
            buckets=_BUCKETS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status, received = perf_counter(), 0, 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > LARGEST_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, counting, noting)
        except Exception as error:
            # Its message could quote a user or a place.
            _log.error(
                "%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            if not status:
                await _problem(500, "The server failed, and its log says where.")(
                    scope, receive, noting
                )
        # A route's pattern, since its path may name a user or a place.
        route, seconds = getattr(scope.get("route"), "path", "other"), perf_counter() - started
        self._seconds.labels(route, status).observe(seconds)
        if self.settings.access_log:
            _log.info("%s %s %d %.1f ms", scope["method"], route, status, 1000 * seconds)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = dict(scope["headers"]), scope["path"]
        host = headers.get(b"host", b"").lower()
        name = host if host.endswith(b"]") or b":" not in host else host.rpartition(b":")[0]
        if self._hosts is not None and name.strip(b"[]") not in self._hosts:
            return _problem(400, "The Host header is not this server's. Add it with --allow-host.")
        if (
            (origin := headers.get(b"origin"))
            and origin.lower().partition(b"://")[2] != host
            and not self._token
        ):
            return _problem(403, "Pages from other origins may not call this server.")
        if self._token and not (path in _OPEN or path.startswith(_OPEN_FOLDERS)):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                message = "Send the token, as the header Authorization: Bearer TOKEN"
                return JSONResponse({"detail": message}, 401, {"WWW-Authenticate": "Bearer"})
        if (length := headers.get(b"content-length", b"")).isdigit() and int(length) > LARGEST_BODY:
            return _problem(413, _TOO_LARGE)
        return None


def _problem(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status)


def page_policy(settings: ServerSettings) -> str:
    """The page may reach its own server, and the tiles' if they are allowed."""
    tiles = urlsplit(settings.tile_url or "")
    images = f" {tiles.scheme}://{tiles.netloc}" if tiles.netloc else ""
    return (
        f"default-src 'self'; img-src 'self' data:{images}; frame-ancestors 'none'; base-uri 'none'"
    )
