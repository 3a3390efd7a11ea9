"""Finding the columns' names among the first rows of a text file or a sheet."""

from collections.abc import Iterable
from typing import NamedTuple

from nextpoi.errors import DataError
from nextpoi.reading.layouts import headerless_layout, layout_of
from nextpoi.reading.roles import Roles, plain_name

ROWS_TO_SEARCH = 30


class Header(NamedTuple):
    """The data starts after `skipped` rows. `layout` names a public one, if it is."""

    skipped: int
    names: list[str]
    separator: str = ""
    layout: str | None = None


def find_header(source: str, readings: Iterable[Header], roles: Roles) -> Header:
    """Of some ways to read the first rows as names, the one that reveals the most roles."""
    filled = [reading for reading in readings if any(reading.names)]
    if not filled:
        raise DataError(f"{source} is empty. It needs a header, and a row for each check-in.")
    choices = [name for name in roles.chosen.values() if name]
    best = max(filled, key=lambda r: (roles.count(r.names), -r.skipped, len(r.names)))
    is_numbered = bool(choices) and all(map(str.isdecimal, choices))
    if roles.are_met(best.names) and not is_numbered:
        layout = layout_of([*map(plain_name, best.names)])
        return best._replace(layout=layout.name if layout else None)
    for row in filled:
        if known := headerless_layout(row.names):
            first = next(r for r in filled if len(r.names) == len(row.names))
            return Header(first.skipped - 1, known[1], row.separator, known[0])
    if not is_numbered:
        return best
    first = max(filled, key=lambda r: (len(r.names), -r.skipped))
    numbers = [str(number) for number in range(1, len(first.names) + 1)]
    return Header(first.skipped - 1, numbers, first.separator)
