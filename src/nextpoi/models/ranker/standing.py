"""How a candidate and its category stand with other users, and the category with this one."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.kernels import kernel
from nextpoi.data.queries import Spans
from nextpoi.data.slots import claim_slot, empty_slots, slot_of
from nextpoi.models.ranker.candidates import Candidates
from nextpoi.models.ranker.crowd import CATEGORIES, Crowd, kind_of
from nextpoi.models.ranker.features import Records
from nextpoi.models.ranker.habits import Habits
from nextpoi.models.ranker.rhythm import HOURS_PER_PERIOD, PERIODS, period_of, wall_hours

_OTHERS = np.dtype(
    [(name, float) for name in ("soon", "later", "now", "checkins", "visitors", "follows", "stays")]
)
_OWN = np.dtype(
    [(name, float) for name in ("lately", "after_category", "rhythm", "at_hour", "places", "today")]
)
_SOON, _LATER, _NOW = range(3)


@kernel(error_model="numpy", fastmath={"contract"})
def measure_standing(
    candidates: Candidates, spans: Spans, habits: Habits, crowd: Crowd, category: Ints, out: Records
) -> None:
    starts, pois = candidates
    places, kinds, widest = len(crowd.place_periods), len(crowd.category_visitors), 0
    for query in range(len(spans.end)):
        widest = max(widest, starts[query + 1] - starts[query])
    table, weights = empty_slots(widest), np.empty((PERIODS, 3))
    by_place, by_kind = np.zeros(widest, _OTHERS), np.zeros(CATEGORIES, _OTHERS)
    own_kind, loaded_for = np.zeros(CATEGORIES, _OWN), np.full(CATEGORIES, UNKNOWN)
    no_others, no_own = np.zeros(1, _OTHERS), np.zeros(1, _OWN)
    for query in range(len(spans.end)):
        first, user, end = starts[query], spans.user[query], spans.end[query]
        _weigh_periods(spans, query, weights)
        last_kind = kind_of(category[spans.poi[end - 1]]) if end > spans.start[query] else 0
        last_kind = last_kind if last_kind < kinds else 0
        after_last_kind = crowd.category_pairs[last_kind].sum()

        table.fill(UNKNOWN)
        for slot in range(starts[query + 1] - first):
            place = pois[first + slot]
            if place == UNKNOWN:
                continue
            claim_slot(table, place, slot)
            by_place[slot] = no_others[0]
            if place < places:
                _add_periods(by_place[slot], crowd.place_periods, place, weights)
                by_place[slot].visitors = (
                    crowd.visitor_starts[place + 1] - crowd.visitor_starts[place]
                )
            kind = kind_of(category[place])
            if loaded_for[kind] != query:
                loaded_for[kind], by_kind[kind], own_kind[kind] = query, no_others[0], no_own[0]
                if kind < kinds:
                    _add_periods(by_kind[kind], crowd.category_periods, kind, weights)
                    by_kind[kind].visitors = crowd.category_visitors[kind]
                    by_kind[kind].follows = crowd.category_pairs[last_kind, kind]
                    by_kind[kind].stays = crowd.category_pairs[kind, kind]

        everyone = crowd.checkins
        if 0 <= user < len(crowd.end):
            before = UNKNOWN
            for row in range(crowd.counted_from[user], crowd.end[user]):
                kind, slot = crowd.kind[row], slot_of(table, crowd.poi[row])
                if slot != UNKNOWN:
                    _take_out(by_place[slot], weights, crowd.period[row], crowd.nth_latest[row])
                _take_out(by_kind[kind], weights, crowd.period[row], crowd.nth_latest[row])
                by_kind[kind].follows -= before == last_kind
                by_kind[kind].stays -= before == kind
                after_last_kind -= before == last_kind
                everyone, before = everyone - 1, kind

        for entry in range(habits.own.starts[query], habits.own.starts[query + 1]):
            own, tally = own_kind[kind_of(category[habits.own.pois[entry]])], habits.tally[entry]
            own.lately, own.today = own.lately + tally.lately, own.today + tally.today
            own.rhythm, own.at_hour = (
                own.rhythm + tally.after_these_hours,
                own.at_hour + tally.at_hour,
            )
            own.after_category, own.places = (
                own.after_category + tally.after_category,
                own.places + 1,
            )

        for slot in range(starts[query + 1] - first):
            if pois[first + slot] == UNKNOWN:
                continue
            record, kind = out[first + slot], kind_of(category[pois[first + slot]])
            _describe_place(record, by_place[slot], by_kind[kind], spans.timed[query])
            if kind:
                _describe_category(record, by_kind[kind], own_kind[kind], everyone, after_last_kind)
                record.same_category = kind == last_kind


@register_jitable
def _weigh_periods(spans: Spans, query: int, weights: Floats) -> None:
    """How much each period counts as soon after the latest check-in, as later, and as now."""
    weights.fill(0)
    end = spans.end[query]
    if end > spans.start[query]:
        clock = wall_hours(spans.time[end - 1], spans.offset_min[end - 1])
        _spread(weights[:, _SOON], clock, 4, 1.0)
        _spread(weights[:, _LATER], clock + 4, 6, float(HOURS_PER_PERIOD))
    if spans.timed[query]:
        now = wall_hours(spans.at[query], spans.at_offset_min[query])
        _spread(weights[:, _NOW], now - 0.75, 4, 0.5)


@register_jitable
def _spread(weights: Floats, hours: float, steps: int, step: float) -> None:
    """A quarter goes to the same hours of the other kind of day."""
    for ahead in range(steps):
        period = int(period_of(hours + ahead * step))
        weights[period] += 0.75 / steps
        weights[(period + PERIODS // 2) % PERIODS] += 0.25 / steps


@register_jitable(fastmath={"reassoc", "contract"})
def _add_periods(others: Any, counts: Ints, row: int, weights: Floats) -> None:
    soon = later = now = checkins = 0.0
    for period in range(PERIODS):
        count = counts[row, period]
        soon, later = soon + count * weights[period, _SOON], later + count * weights[period, _LATER]
        now, checkins = now + count * weights[period, _NOW], checkins + count
    others.soon, others.later, others.now, others.checkins = soon, later, now, checkins


@register_jitable
def _take_out(others: Any, weights: Floats, period: int, nth_latest: int) -> None:
    others.soon -= weights[period, _SOON]
    others.later -= weights[period, _LATER]
    others.now -= weights[period, _NOW]
    others.checkins -= 1
    others.visitors -= nth_latest == 0


@register_jitable
def _lift(weighed: float, checkins: float, expected: float) -> float:
    """How much busier than on average, shrunk towards `expected` when check-ins are few."""
    return (max(weighed, 0.0) * PERIODS + 10 * expected) / (checkins + 10)


@register_jitable
def _describe_place(record: Any, place: Any, kind: Any, timed: bool) -> None:
    record.checkins, record.visitors = place.checkins, place.visitors
    record.category_soon = _lift(kind.soon, kind.checkins, 1.0)
    record.category_later = _lift(kind.later, kind.checkins, 1.0)
    record.crowd_soon = _lift(place.soon, place.checkins, record.category_soon)
    record.crowd_later = _lift(place.later, place.checkins, record.category_later)
    if timed:
        record.category_now = _lift(kind.now, kind.checkins, 1.0)
        record.crowd_now = _lift(place.now, place.checkins, record.category_now)


@register_jitable
def _describe_category(record: Any, kind: Any, own: Any, everyone: int, after_last: int) -> None:
    share = (kind.checkins + 1) / (everyone + 1)
    record.category_share, record.category_size = share, kind.visitors
    record.category_follows = (kind.follows / share + 30) / (after_last + 30)
    record.category_returns = (kind.checkins + 6) / (kind.visitors + 2)
    record.category_stays = (kind.stays + 1) / (kind.checkins + 10)
    record.category_lately, record.category_rhythm = own.lately, own.rhythm
    record.category_after_category, record.category_at_hour = own.after_category, own.at_hour
    record.category_places, record.category_today = own.places, own.today
