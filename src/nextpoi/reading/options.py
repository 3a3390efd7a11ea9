"""How to read a table. Every field is also a command-line option."""

import re
from functools import cache
from typing import Self
from zoneinfo import available_timezones

from pydantic import Field, model_validator

from nextpoi.errors import OptionError
from nextpoi.options import Options

_FIXED_ZONE = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d")


@cache
def zone_names() -> set[str]:
    return available_timezones() - {"localtime", "Factory"}  # files, but not places


class ReadOptions(Options):
    columns: dict[str, str] = Field(default_factory=dict)
    timezone: str | None = None
    utc: bool = False
    time_format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_bad_rows: bool = False
    drop_duplicates: bool = False

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        zone = self.timezone
        if zone is not None and not (_FIXED_ZONE.fullmatch(zone) or zone in zone_names()):
            raise OptionError(
                f"Unknown --timezone {zone!r}. Give a name such as America/New_York, or an "
                "offset such as +09:00."
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise OptionError(
                f"Unknown --encoding {self.encoding!r}. Give a name such as utf-8 or shift_jis."
            ) from None
        return self
