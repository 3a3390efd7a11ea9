"""Refusing at the start a fit that would run out of memory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from nextpoi.errors import OptionError, TooLargeError

_LIMIT = "NEXTPOI_MEMORY_GB"
# A container's limit, under the two versions of Linux's control groups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Cost(NamedTuple):
    """A fit holds about `size` bytes for `what`, and `remedy` lowers that."""

    size: float
    what: str
    remedy: str


def host_room() -> float:
    """The bytes that this process could still take, were nothing else running."""
    limits = [psutil.virtual_memory().total]
    for file in _LIMIT_FILES:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))  # of torchrun
    return min(limits) / processes - psutil.Process().memory_info().rss


def check_room(name: str, costs: list[Cost], room: float, of: str) -> None:
    if given := os.environ.get(_LIMIT):
        try:
            room, of = float(given) * 1e9, _LIMIT
        except ValueError:
            raise OptionError(f"{_LIMIT} must be a number, not {given!r}.") from None
    if costs and (needed := sum(cost.size for cost in costs)) > room:
        largest = max(costs)
        raise TooLargeError(
            f"{name} needs about {needed / 1e9:.3g} GB to train on this log, and {of} leaves "
            f"{max(room, 0) / 1e9:.3g} GB. Of that, {largest.size / 1e9:.3g} GB is for "
            f"{largest.what}: {largest.remedy}. To try all the same, set {_LIMIT} higher."
        )
