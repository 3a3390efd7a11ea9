"""A user's own places, and what their history says about each, in one pass over it."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.clock import HOUR
from nextpoi.data.geometry import EARTH_RADIUS_KM
from nextpoi.data.kernels import kernel
from nextpoi.data.queries import Spans
from nextpoi.data.slots import claim_slot, empty_slots, slot_of
from nextpoi.models.ranker import tallies
from nextpoi.models.ranker.candidates import Candidates
from nextpoi.models.ranker.features import ABSENCE, MOMENT, TALLY, Records, as_matrix, record_type
from nextpoi.models.ranker.rhythm import apart, day_of, is_day_off, wall_hours
from nextpoi.models.ranker.tallies import Approach, Present, When

LATEST_CHECKINS = 1000
_TRAIL = 6
# In hours, steps or km: what stands for "never" and "nowhere near".
_FAR = 1e4

_TALLY, _ABSENCE, _MOMENT = record_type(*TALLY), record_type(*ABSENCE), record_type(*MOMENT)


class Habits(NamedTuple):
    """`tally` and `absence` have a record for each of `own`, whose places are latest first.

    Attributes:
        totals: For each query, the sums of the tallies of all its visits and of its first visits.
    """

    own: Candidates
    tally: Records
    absence: Records
    totals: Floats
    moment: Records

    def context(self) -> Floats:
        return np.hstack((self.totals.reshape(-1, 2 * len(TALLY)), as_matrix(self.moment)))


def habits_of(spans: Spans, points: Floats, category: Ints) -> Habits:
    own, queries = Candidates(*_latest_places(spans)), len(spans.end)
    habits = Habits(
        own,
        np.zeros(len(own.pois), _TALLY),
        np.zeros(len(own.pois), _ABSENCE),
        np.zeros((queries, 2, len(TALLY)), np.float32),
        np.zeros(queries, _MOMENT),
    )
    visit = np.zeros(1, _TALLY)
    _tally(spans, points, category, habits, as_matrix(habits.tally), visit, as_matrix(visit)[0])
    return habits


@kernel()
def _latest_places(spans: Spans) -> tuple[Ints, Ints]:
    table, starts = empty_slots(LATEST_CHECKINS), np.zeros(len(spans.end) + 1, np.int64)
    pois = np.empty(len(spans.end) * LATEST_CHECKINS, np.int32)
    for query in range(len(spans.end)):
        table.fill(UNKNOWN)
        found, end = 0, spans.end[query]
        for row in range(end - 1, max(spans.start[query], end - LATEST_CHECKINS) - 1, -1):
            if claim_slot(table, spans.poi[row], found) == found:
                pois[starts[query] + found] = spans.poi[row]
                found += 1
        starts[query + 1] = starts[query] + found
    return starts, pois[: starts[-1]]


@register_jitable
def km_between(points: Floats, a: int, b: int) -> float:
    """Along the chord, which is as good as the arc to a network. NaN without both positions."""
    x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
    return EARTH_RADIUS_KM * np.sqrt(x * x + y * y + z * z)


@kernel(error_model="numpy", fastmath={"contract", "arcp"})
def _tally(
    spans: Spans,
    points: Floats,
    category: Ints,
    out: Habits,
    sums: Floats,
    visits: Records,
    values: Floats,
) -> None:
    """`sums` is `out.tally` as a matrix, and `values` the one record of `visits` as a vector."""
    poi, time, table, visit = spans.poi, spans.time, empty_slots(LATEST_CHECKINS), visits[0]
    slots, clocks = np.empty(LATEST_CHECKINS, np.int64), np.empty(LATEST_CHECKINS)
    # These four are by slot.
    km, on_trail = np.empty(LATEST_CHECKINS), np.empty(LATEST_CHECKINS)
    seen_today, latest_row = np.empty(LATEST_CHECKINS), np.empty(LATEST_CHECKINS, np.int64)
    for query in range(len(spans.end)):
        end, moment, first = spans.end[query], out.moment[query], out.own.starts[query]
        start = max(spans.start[query], end - LATEST_CHECKINS)
        places = out.own.starts[query + 1] - first
        timed, now = spans.timed[query], wall_hours(spans.at[query], spans.at_offset_min[query])
        if timed:
            _describe_request(moment, now)
        if start == end:
            continue
        last, second = poi[end - 1], poi[end - 2] if end - start > 1 else UNKNOWN
        clock = wall_hours(time[end - 1], spans.offset_min[end - 1])
        day, gap = day_of(clock), max(spans.at[query] - time[end - 1], 0) / HOUR

        table.fill(UNKNOWN)
        for slot in range(places):
            claim_slot(table, out.own.pois[first + slot], slot)
            distance = km_between(points, last, out.own.pois[first + slot])
            km[slot] = _FAR if np.isnan(distance) else distance
            on_trail[slot], seen_today[slot], latest_row[slot] = 0, 0, UNKNOWN
        steps_today = later_lasts = 0
        for row in range(start, end):
            slot, steps = slot_of(table, poi[row]), end - 1 - row
            slots[steps], clocks[steps] = slot, wall_hours(time[row], spans.offset_min[row])
            is_today = day_of(clocks[steps]) == day
            steps_today += is_today
            later_lasts += slot == 0
            seen_today[slot] = is_today
            if is_today or steps < _TRAIL:
                on_trail[slot] = 0.7**steps * (1.0 if is_today else 0.3)
            if timed:
                out.absence[first + slot].hours_before_now = (
                    gap + (time[end - 1] - time[row]) / HOUR
                )
        present = Present(clock, day, steps_today, now, gap)

        values.fill(0)
        before = two_before = before_slot = at_last = UNKNOWN
        before_clock = before_day = like_trail = shared_today = 0.0
        step_of_day = 0
        for row in range(start, end):
            steps, age = end - 1 - row, (time[end - 1] - time[row]) / HOUR
            slot, then, then_day = slots[steps], clocks[steps], day_of(clocks[steps])
            same_day = row > start and then_day == before_day
            shared_today *= same_day
            previous, absence = latest_row[slot], out.absence[first + slot]
            is_first = previous == UNKNOWN
            when = When(
                clock=then,
                day=then_day,
                age=age,
                steps=steps,
                lately=tallies.weight_of(age, steps),
                before_clock=before_clock,
                before_day=before_day,
                step_of_day=step_of_day,
                wait=(time[row] - time[row - 1]) / HOUR if row > start else _FAR,
                stay=(time[row + 1] - time[row]) / HOUR if steps else 1.0,
                away=_FAR**2 if is_first else (time[row] - time[previous]) / HOUR,
            )
            approach = Approach(
                from_last=before == last,
                two_from_last=two_before == last,
                two_from_second=two_before == second and second != UNKNOWN,
                to_last=steps > 0 and poi[row + 1] == last,
                from_itself=before == poi[row],
                from_category=row > start and category[before] == category[last] != UNKNOWN,
                later_lasts=max(later_lasts - 1, 0),
                since_last=_FAR if at_last == UNKNOWN else (time[row] - time[at_last]) / HOUR,
                km=km[before_slot] if row > start else _FAR,
                like_trail=like_trail,
                like_day=shared_today / max(steps_today, step_of_day),
            )
            opens_place_day = is_first or day_of(clocks[end - 1 - previous]) != then_day
            tallies.tally_visit(visit, present, when, opens_place_day)
            tallies.tally_rhythm(visit, present, when)
            tallies.tally_sequence(visit, when, approach)
            if timed:
                tallies.tally_request_time(visit, present, when, absence.hours_before_now)
            for column in range(len(values)):
                sums[first + slot, column] += values[column]
            if is_first:
                for column in range(len(values)):
                    out.totals[query, 1, column] += values[column]
            _note_absence(absence, is_first, age, steps)
            latest_row[slot] = row
            if slot == 0:
                later_lasts, at_last = later_lasts - 1, row
            like_trail = like_trail * (0.7 if same_day else 0.2) + on_trail[slot]
            shared_today += seen_today[slot]
            step_of_day = step_of_day + 1 if same_day else 1
            two_before, before, before_slot = before, poi[row], slot
            before_clock, before_day = then, then_day

        for entry in range(first, first + places):
            for column in range(len(values)):
                out.totals[query, 0, column] += sums[entry, column]
        _describe_latest(moment, present, timed)
        moment.history, moment.places = end - start, places
        moment.last_visits = out.tally[first].visits
        moment.last_is_new = moment.last_visits == 1
        moment.previous_gap = 1e3 if second == UNKNOWN else (time[end - 1] - time[end - 2]) / HOUR
        moment.previous_km = np.nan if second == UNKNOWN else km_between(points, last, second)


@register_jitable
def _note_absence(absence: Any, is_first: bool, age: float, steps: int) -> None:
    if is_first:
        absence.hours_since_first, absence.steps_since_first = age, steps
        absence.hours_since, absence.steps_since = _FAR, LATEST_CHECKINS
    absence.hours_since_second, absence.steps_since_second = (
        absence.hours_since,
        absence.steps_since,
    )
    absence.hours_since, absence.steps_since = age, steps


@register_jitable
def _near(hours: float, hour_of_day: float) -> float:
    return max(0.0, 1 - abs(apart(hours - hour_of_day, 24.0)) / 4)


@register_jitable
def _describe_latest(moment: Any, present: Present, timed: bool) -> None:
    clock = present.clock
    moment.night, moment.morning = _near(clock, 3.0), _near(clock, 7.0)
    moment.noon, moment.afternoon = _near(clock, 11.0), _near(clock, 15.0)
    moment.evening, moment.late = _near(clock, 19.0), _near(clock, 23.0)
    moment.day_off, moment.day_off_next = is_day_off(present.day), is_day_off(present.day + 1)
    moment.steps_today = present.steps_today
    if timed:
        moment.gap, moment.new_day = present.gap, day_of(present.now) != present.day


@register_jitable
def _describe_request(moment: Any, now: float) -> None:
    moment.is_timed, moment.at_day_off = 1, is_day_off(day_of(now))
    moment.at_night, moment.at_morning = _near(now, 3.0), _near(now, 7.0)
    moment.at_noon, moment.at_afternoon = _near(now, 11.0), _near(now, 15.0)
    moment.at_evening, moment.at_late = _near(now, 19.0), _near(now, 23.0)
