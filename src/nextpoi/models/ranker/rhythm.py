"""Clock arithmetic for the kernels. Times are hours since 1970 on the wall clock."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import Ints
from nextpoi.data.clock import HOUR

HOURS_PER_PERIOD = 2
PERIODS_PER_DAY = 24 // HOURS_PER_PERIOD
PERIODS = 2 * PERIODS_PER_DAY


@register_jitable
def wall_hours(time: Any, offset_min: Any) -> Any:
    return time * (1 / HOUR) + offset_min * (1 / 60)


@register_jitable
def day_of(hours: Any) -> Any:
    """A day runs from 4 in the morning, so that a night out belongs to one."""
    return np.floor((hours - 4) * (1 / 24) + 1e-9)


@register_jitable
def is_day_off(day: Any) -> Any:
    """Saturday or Sunday. Other weekends are seen by the features that match the weekday."""
    return wrapped(day + 3.5, 7.0) > 5


@register_jitable
def wrapped(hours: Any, cycle: float) -> Any:
    return hours - cycle * np.floor(hours * (1 / cycle))


@register_jitable
def apart(hours: Any, cycle: float) -> Any:
    """The short way round a day or a week, with its sign."""
    return hours - cycle * np.rint(hours * (1 / cycle))


@register_jitable
def bell(x: Any) -> Any:
    """1 at 0 and a quarter at ±1. Cheaper than a Gaussian, and its tails still rank."""
    root = 1 / (1 + x * x)
    return root * root


@register_jitable
def fading(x: Any) -> Any:
    """1 at 0 and a quarter at 1."""
    root = 1 / (1 + x)
    return root * root


@register_jitable
def alike(hours: Any, other: Any) -> Any:
    """How close two spans of time are, by their ratio."""
    return bell(3 * (hours - other) / (hours + other + 0.1))


@register_jitable
def period_of(hours: Any) -> Any:
    """Which two hours, of a working day or of a day off."""
    part = np.floor(wrapped(hours + 1e-7, 24.0) * (1 / HOURS_PER_PERIOD))
    return part + PERIODS_PER_DAY * is_day_off(day_of(hours))


def periods_of(local_time: Ints) -> Ints:
    by_hour_of_week = period_of(np.arange(168) + 0.5).astype(np.int8)
    return by_hour_of_week[local_time // HOUR % 168]
