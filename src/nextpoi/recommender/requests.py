"""From what a user asks to the queries that a model answers."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from nextpoi.data.arrays import Bools, Ints
from nextpoi.data.clock import SECOND
from nextpoi.data.queries import Queries
from nextpoi.errors import OptionError, some_of
from nextpoi.options import Options
from nextpoi.ranking.filters import Filter
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.requests import read_history
from nextpoi.reading.table import cell_text
from nextpoi.reading.times import read_moment
from nextpoi.reading.zones import instant_in, zones_at
from nextpoi.recommender.histories import Histories, Pasts

_FILTERS_KEPT = 8


def _as_texts(value: Any) -> Any:
    """One id, or several."""
    if value is None:
        return None
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(cell_text, value if several else [value]))


def _as_position(value: Any) -> Any:
    """A pair, its text, or anything with `lat` and `lon`, as a check-in and an answer have."""
    if isinstance(value, Mapping):
        return value.get("lat"), value.get("lon")
    if not isinstance(value, str):
        return value
    try:
        lat, lon = map(float, value.split(","))
    except ValueError:
        raise ValueError(
            f"--near {value:.60} is not a position. Write it like 35.68,139.76"
        ) from None
    return lat, lon


Position = Annotated[tuple[float, float] | None, BeforeValidator(_as_position)]
Texts = Annotated[tuple[str, ...] | None, BeforeValidator(_as_texts)]


class Request(Options):
    """What a request for one user and a request for all of them share."""

    at: Any = None
    k: int = Field(default=10, ge=1, le=10**9)
    near: Position = None
    within_km: float | None = None
    category: Texts = None
    only: Texts = None
    exclude: Texts = None
    new_only: bool = False
    explain: bool = False


class OneRequest(Request):
    next_category: bool = False
    next_region: bool = False


class Asked(NamedTuple):
    user: str | None
    request: OneRequest
    query: Queries
    notes: list[str]


class QueryMaker:
    """Applies requests to one fitted model's histories."""

    def __init__(self, pasts: Pasts, public: Bools, time_given: bool) -> None:
        self.pasts, self.log, self.public, self.time_given = pasts, pasts.log, public, time_given
        self.last_checkin = int(self.log.checkins.time.max())
        # Kept, so that the usual requests cost nothing for each place and can share a batch.
        self._eligibility = lru_cache(_FILTERS_KEPT)(
            partial(Filter.eligibility, places=self.log.places, public=public)
        )

    def ask(self, user: Any, history: Any, request: OneRequest, options: ReadOptions) -> Asked:
        if user is None and history is None:
            raise OptionError("Say whom to recommend for: give a user, a history or both.")
        if not isinstance(user, str) and isinstance(user, Iterable):
            raise OptionError("`user` is one id. Give a list of visits as `history`.")
        user, sent = None if user is None else cell_text(user), None
        if history is not None:
            latest = int(self.pasts.rows(user).time.max(initial=self.last_checkin))
            sent = read_history(
                history, options, self.log, latest + SECOND if request.at is None else None
            )
        notes = list(sent.source.notes) if sent else []
        query = self.queries(request, Histories.of_one(self.pasts, user, sent), options, notes)
        return Asked(user, request, query, notes)

    def queries(
        self, request: Request, histories: Histories, options: ReadOptions, notes: list[str]
    ) -> Queries:
        wanted = Filter(
            request.near,
            request.within_km,
            request.category,
            request.only,
            request.exclude or (),
            request.new_only,
        )
        if histories.places is self.log.places:
            eligibility = self._eligibility(wanted)
        else:
            eligibility = wanted.eligibility(histories.places, self.public)
        notes += wanted.notes(histories.places)
        if request.at is None:
            return histories.queries(eligibility, request.k)
        near = zones_at([request.near[0]], [request.near[1]])[0] if request.near else None
        default_zone = near or options.timezone or self.log.commonest_zone
        at = _instants(request.at, histories, options, default_zone, notes)
        if at.min() < self.last_checkin:
            notes.append(
                "Histories stop at the request's time, but the model was trained on later "
                "check-ins too. To measure accuracy, use evaluate."
            )
        queries = histories.until(at).queries(eligibility, request.k)
        if not self.time_given:
            return queries
        return queries.asked_at(at, list(histories.zones), default_zone)


def _instants(
    at: Any, histories: Histories, options: ReadOptions, default: str, notes: list[str]
) -> Ints:
    """A time without a zone is local to `--timezone`, else to where each user then was."""
    clock, absolute = read_moment(at, "--at", options.time_format)
    if absolute or options.utc:
        notes += ["The request's time was read as UTC."] * (not absolute)
        return np.full(len(histories.user), clock)
    if options.timezone is None:
        zones = histories.zones_when(clock, default)
    else:
        zones = [options.timezone] * len(histories.user)
    instants = {zone: instant_in(zone, clock) for zone in dict.fromkeys(zones)}
    notes.append(f"The request's time was read as local to {some_of(list(instants))}.")
    return np.array([instants[zone] for zone in zones])
