"""A true sentence about each group of a place's features."""

from dataclasses import dataclass
from math import isnan

from nextpoi.tables import counted


@dataclass(frozen=True)
class Facts:
    features: dict[str, float]
    timed: bool
    category: str | None
    has_history: bool
    is_history_cut: bool


def describe(group: str, facts: Facts) -> str | None:
    """None where the log gives the group nothing to say."""
    f = facts.features
    match group:
        case "visits":
            return f"visited {'at least ' * facts.is_history_cut}{_times(f['visits'])}"
        case "recency" if f["steps_since"] == 0:
            return "the latest check-in was here"
        case "recency" if facts.timed:
            return f"last there {_span(f['hours_before_now'])} ago"
        case "recency":
            return f"last there {_span(f['hours_since'])} before the latest check-in"
        case "rhythm":
            return _rhythm(facts)
        case "sequence":
            return _sequence(f)
        case "distance" if f["km"] < 0.005:
            return "at the user's last known position"
        case "distance" if not isnan(f["km"]):
            return f"{_length(f['km'])} away"
        case "area" if f["km_from_own"] < 2:
            return f"{_length(f['km_from_own'])} from one of the user's places"
        case "area" if not isnan(f["km"]):
            return "its position among the user's places"
        case "popularity" if f["visitors"]:
            return f"visited by {_count(f['visitors'], 'other user')}"
        case "popularity":
            return "no one else goes there"
        case "busy hours" if facts.timed or facts.has_history:
            return _busy_hours(facts)
        case "category" if facts.category and f["category_places"] > ("visits" in f):
            return f"the user goes to other {facts.category} places"
        case "category" if facts.category:
            return f"its category, {facts.category}"
        case "others" if f["others_next"] or f["others_soon"]:
            return "others went there after the last place"
        case "others" if f["others_around"] or f["others_trail"]:
            return "others combine it with the user's latest places"
        case "peers" if f["peer_count"]:
            return f"visited by {_count(f['peer_count'], 'similar user')}"
    return None


def _rhythm(facts: Facts) -> str:
    f = facts.features
    if facts.timed and f["around_now"] > max(1, f["visits"] / 2):
        return "usually about this hour"
    if facts.timed and f["around_now"]:
        return f"{_times(f['around_now'])} about this hour"
    is_blind_habit = not facts.timed and f["visits"] > 2
    if is_blind_habit and f["next_from_clock"] > f["lately"] / 2:
        return "often the next stop from this time of day"
    if is_blind_habit and f["hour_ahead"] + f["hours_ahead"] > f["lately"] / 3:
        return "often visited in the coming hours"
    if f["visits"] > 1 and f["opens_day"] > f["lately"] / 2:
        return "usually the first stop of a day"
    return "the days and hours of its visits"


def _busy_hours(facts: Facts) -> str | None:
    f, key = facts.features, "now" if facts.timed else "soon"
    when = "at this hour" if facts.timed else "in the coming hours"
    # A place's profile is drawn towards its category's, so only the excess is its own.
    if f[f"crowd_{key}"] > max(1, f[f"category_{key}"]) * 1.05:
        return f"busy {when}"
    if facts.category and f[f"category_{key}"] > 1:
        return f"{facts.category} places are busy {when}"
    return "the hours at which others visit" if f["visitors"] else None


def _sequence(f: dict[str, float]) -> str:
    if f["after_last"]:
        return f"followed the last place {_times(f['after_last'])}"
    ways = {
        "hours_after_last": "has come within hours of the last place",
        "two_after_last": "has come two steps after the last place",
        "before_last": "has come just before the last place",
        "after_category": "has followed places of the last one's category",
    }
    return next((text for name, text in ways.items() if f[name]), "what led up to its visits")


def _count(number: float, noun: str) -> str:
    return counted(round(number), noun)


def _times(number: float) -> str:
    return {1: "once", 2: "twice"}.get(round(number), _count(number, "time"))


def _span(hours: float) -> str:
    if hours < 1:
        return _count(hours * 60, "minute")
    return _count(hours, "hour") if hours < 48 else _count(hours / 24, "day")


def _length(km: float) -> str:
    if km < 0.995:
        return f"{round(km * 1000, -1):.0f} m"
    return f"{km:.1f} km" if km < 10 else f"{km:,.0f} km"
