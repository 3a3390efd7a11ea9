"""The public data sets' layouts, which are recognised as a whole and carry fixed roles."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_NUMBER = r"(-?[\d.]+(?:[eE]-?\d+)?)?"
_FOURSQUARE_TIME = r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4}"
_HEX_ID, _ANY = r"[0-9a-f]{24}", r".*"

# For files with no header: each column's name, and what its cells look like.
_HEADERLESS = {
    "Foursquare NYC and Tokyo": {
        "user": _ANY,
        "poi": _ANY,
        "category_id": _ANY,
        "category": _ANY,
        "lat": _NUMBER,
        "lon": _NUMBER,
        "tz_offset_min": _NUMBER,
        "utc_time": _FOURSQUARE_TIME,
    },
    "Foursquare worldwide": {
        "user": _ANY,
        "poi": _ANY,
        "utc_time": _FOURSQUARE_TIME,
        "tz_offset_min": _NUMBER,
    },
    "Foursquare worldwide places": {
        "poi": _HEX_ID,
        "lat": _NUMBER,
        "lon": _NUMBER,
        "category": _ANY,
        "country": "[A-Z]{2}",
    },
    "SNAP Gowalla and Brightkite": {
        "user": _ANY,
        "time": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ",
        "lat": r"(-?\d+\.\d+(?:[eE]-?\d+)?|0)",
        "lon": r"(-?\d+\.\d+(?:[eE]-?\d+)?|0)",
        "poi": _ANY,
    },
}


class Layout(NamedTuple):
    """`marks` are plain names that its header has. A role with several columns is asked about."""

    name: str
    marks: set[str]
    roles: dict[str, str]
    # Its one time column that is truly in UTC, if the names would mislead.
    utc_column: str | None = None

    def advice(self) -> str:
        return (
            f"In {self.name}'s layout no time column is what its name says. The right times come "
            f"from --column time={self.utc_column} --utc."
        )


_WITH_HEADER = (
    # Its local_time carries a false +00:00.
    Layout(
        "GETNext",
        {"poicatname", "timezone", "utctime", "localtime", "trajectoryid"},
        {"time": "utctime", "tz_offset_min": "timezone", "category": "poicatname"},
    ),
    # None of its times is what its name says.
    Layout(
        "MCMG",
        {"l1category", "localtime", "localtimetrue"},
        {"time": "time date localtime timesort localtimetrue", "date": "", "local_time": ""},
        "Local_Time",
    ),
)


def headerless_layout(cells: Sequence[str]) -> tuple[str, list[str]] | None:
    """The layout that a row of data is from, and names for its columns."""
    for name, columns in _HEADERLESS.items():
        if len(cells) == len(columns) and all(map(re.fullmatch, columns.values(), cells)):
            return name, list(columns)
    return None


def layout_of(plain_names: Sequence[str]) -> Layout | None:
    return next((layout for layout in _WITH_HEADER if layout.marks <= {*plain_names}), None)
