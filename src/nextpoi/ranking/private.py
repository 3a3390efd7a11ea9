"""Logs hold people's homes. A private place is offered only to those who have been there."""

import re

from nextpoi.data.arrays import Bools
from nextpoi.data.log import Log

MIN_VISITORS = 3

# Narrow enough to pass over "Furniture / Home Store", "Funeral Home" and "Private School".
_HOME = re.compile(
    r"((my|private|residential|home|house|residence|apartment|flat|condo)s? )+"
    r"((building|complex|address|place|area) )?((or|apartment|condo) )*"
    r"|.* private |residential building.*|(private|home)(private|place|address) "
)


def is_home(category: str) -> bool:
    """A category may be a path, such as `Community > Residential Building`."""
    if "(private)" in category.casefold():
        return True
    steps = (re.findall(r"[^\W_]+", step) for step in re.split(r"[>;|,]", category.casefold()))
    return any(_HOME.fullmatch(" ".join([*words, ""])) for words in steps)


def is_public(log: Log, min_visitors: int) -> Bools:
    """Whether each place may be offered to anyone. A threshold of 0 switches the rule off."""
    places = log.places
    if min_visitors == 0:
        return log.poi_counts() > 0  # a forgotten place keeps its number
    open_to_all = (log.poi_visitors() >= min_visitors) & ~places.category.matches(is_home)
    return open_to_all | places.marked_public
