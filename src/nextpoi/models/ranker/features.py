"""What the ranker knows about a query and its candidates.

Kernels fill records with plain counts, hours and kilometres, which explanations quote. A network
sees the logarithm of each plus its floor. What a missing position or category leaves unknown is
NaN, and counts as average.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextpoi.data.arrays import Floats

Records = NDArray[Any]


class Feature(NamedTuple):
    """`floor` is about the least that differs from none. A timed one needs the request time."""

    name: str
    group: str
    floor: float
    timed: bool


def _named(group: str, floor: float, names: str, timed: bool = False) -> list[Feature]:
    return [Feature(name, group, floor, timed) for name in names.split()]


# Sums over the user's visits to a place; see `tallies.py`.
TALLY = (
    *_named("visits", 0.3, "visits days_visited today yesterday"),
    *_named("visits", 0.02, "lately past_day past_week past_season"),
    *_named("visits", 0.02, "past_3_steps past_10_steps past_40_steps"),
    *_named("visits", 0.3, "that_day", timed=True),
    *_named("rhythm", 0.02, "after_this_hour after_these_hours after_hours_alike after_weekday"),
    *_named("rhythm", 0.02, "next_from_clock next_from_clock_alike next_from_week_clock"),
    *_named("rhythm", 0.02, "hour_ahead hours_ahead half_day_ahead next_morning week_ahead"),
    *_named("rhythm", 0.02, "opens_day after_a_moment same_step_of_day then_break then_moment"),
    *_named("rhythm", 0.3, "around_now", timed=True),
    *_named("rhythm", 0.02, "at_minute at_hour at_hours at_hour_just at_weekday", timed=True),
    *_named("rhythm", 0.02, "at_minute_alike at_hour_alike", timed=True),
    *_named("rhythm", 0.02, "at_gap at_gap_and_hour at_return", timed=True),
    *_named("sequence", 0.3, "after_last"),
    *_named("sequence", 0.02, "after_last_lately after_last_just after_last_at_hour"),
    *_named("sequence", 0.02, "after_last_latest after_last_latest_few after_last_same_day"),
    *_named("sequence", 0.02, "after_last_two two_after_last two_after_second before_last"),
    *_named("sequence", 0.02, "soon_after_last hours_after_last after_itself"),
    *_named("sequence", 0.02, "after_category after_category_at_hour after_close_by after_area"),
    *_named("sequence", 0.02, "after_like_trail after_like_trail_at_hour after_like_day"),
    *_named("sequence", 0.02, "after_last_at_gap after_last_now", timed=True),
)
# When the user was at a place, counted back from their latest check-in; see `habits.py`.
ABSENCE = (
    *_named("recency", 0.2, "hours_since hours_since_second hours_since_first"),
    *_named("recency", 0.5, "steps_since steps_since_second steps_since_first"),
    *_named("recency", 0.05, "hours_before_now", timed=True),
)
# How others lead to a place that is new to the user; see `discovery.py`.
LINKS = (
    *_named("others", 0.1, "others_next others_soon others_around others_before others_trail"),
    *_named("peers", 0.003, "peers close_peers peers_around"),
    *_named("peers", 0.001, "visitors_likeness likest_visitor"),
    *_named("peers", 0.5, "peer_count"),
)
# Of any candidate; see `distances.py` and `standing.py`.
PLACE = (
    *_named("distance", 0.02, "km km_from_second"),
    *_named("area", 0.02, "km_from_own km_from_favourite"),
    *_named("area", 0.003, "own_next_door own_nearby own_district own_places_nearby"),
    *_named("popularity", 0.5, "checkins visitors"),
    *_named("busy hours", 0.02, "crowd_soon crowd_later category_soon category_later"),
    *_named("busy hours", 0.02, "crowd_now category_now", timed=True),
    *_named("category", 0.02, "category_lately category_rhythm category_after_category"),
    *_named("category", 0.02, "category_follows same_category"),
    *_named("category", 0.3, "category_places category_today category_returns category_size"),
    *_named("category", 0.003, "category_share category_stays"),
    *_named("category", 0.02, "category_at_hour", timed=True),
)
# Of the query itself.
MOMENT = (
    *_named("moment", 0.5, "history places steps_today last_visits"),
    *_named("moment", 0.05, "previous_gap previous_km last_is_new"),
    *_named("moment", 1.0, "night morning noon afternoon evening late day_off day_off_next"),
    *_named("moment", 0.01, "gap", timed=True),
    *_named("moment", 1.0, "is_timed at_day_off new_day", timed=True),
    *_named("moment", 1.0, "at_night at_morning at_noon at_afternoon", timed=True),
    *_named("moment", 1.0, "at_evening at_late", timed=True),
)

OWN_PLACE = (*TALLY, *ABSENCE, *PLACE)
NEW_PLACE = (*LINKS, *PLACE)
# The tally of all the user's visits, that of their first visits, and the moment.
CONTEXT = (*TALLY, *(f._replace(name=f"first_{f.name}") for f in TALLY), *MOMENT)
GROUPS = tuple(dict.fromkeys(feature.group for feature in (*OWN_PLACE, *NEW_PLACE, *MOMENT)))


def record_type(*features: Feature) -> np.dtype[Any]:
    return np.dtype([(feature.name, np.float32) for feature in features])


def as_matrix(records: Records) -> Floats:
    """The same memory, with a column for each field."""
    return records.view(np.float32).reshape(*records.shape, records.itemsize // 4)
