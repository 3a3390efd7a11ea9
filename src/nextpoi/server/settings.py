"""How a server is set up."""

import re
from ipaddress import ip_address
from typing import Self

from pydantic import Field, model_validator

from nextpoi.options import Options

_SHORTEST_TOKEN = 16
_OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"


class ServerSettings(Options):
    model: str
    store: str | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1, le=256)
    token: str | None = None
    allowed_hosts: tuple[str, ...] = ()
    tiles: str | None = None
    access_log: bool = False
    device: str = "auto"

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def tile_url(self) -> str | None:
        return _OPEN_STREET_MAP if self.tiles == "osm" else self.tiles

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.token is None and (self.allowed_hosts or not self.is_loopback):
            raise ValueError(
                "Others could reach this server, which holds people's movements. Set a token in "
                "NEXTPOI_TOKEN, or leave out --host and --allow-host."
            )
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", self.token):
            raise ValueError(
                f"The token needs {_SHORTEST_TOKEN} or more ASCII characters, with no spaces."
            )
        if self.tile_url and not re.fullmatch(r"https?://[\w.:-]+/\S*\{z\}\S*", self.tile_url):
            raise ValueError(f"--tiles is osm, or a URL such as {_OPEN_STREET_MAP}")
        return self
