"""`serve`."""

from typing import Annotated

from cyclopts import Parameter

from nextpoi.cli.arguments import Device, ModelFile


def serve(
    model: ModelFile,
    /,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    store: Annotated[str | None, Parameter(env_var="NEXTPOI_STORE")] = None,
    token: Annotated[str | None, Parameter(env_var="NEXTPOI_TOKEN")] = None,
    allow_host: list[str] | None = None,
    workers: int = 1,
    tiles: str | None = None,
    access_log: bool = False,
    device: Device = "auto",
) -> None:
    """Serve recommendations over HTTP, take in live check-ins, and show a map to try them on.

    Example: nextpoi serve city.nextpoi --port 8000

    Args:
        port: 0 takes any free one.
        host: The address to listen on. Any but loopback needs a token.
        store: A SQLite file or a postgresql:// URL for live check-ins. By default MODEL.sqlite.
        token: What clients must send as "Authorization: Bearer TOKEN".
        allow_host: A name that the server is reached by, such as a proxy's. Repeatable.
        workers: Processes, which share the store.
        tiles: Let the page show map tiles: osm, or a URL with {z}, {x} and {y}. Their server
            learns where you look.
        access_log: Log each request's route, status and time, and never a user or a place.
    """
    from nextpoi.server.settings import ServerSettings

    settings = ServerSettings(
        model=str(model),
        store=store,
        host=host,
        port=port,
        workers=workers,
        token=token,
        allowed_hosts=tuple(allow_host or ()),
        tiles=tiles,
        access_log=access_log,
        device=device,
    )
    from nextpoi.server import running  # needs the `server` extra

    running.serve(settings)
