"""What one past visit adds to its place's tally: how like the present its circumstances were."""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from nextpoi.models.ranker.rhythm import alike, apart, bell, day_of, fading, is_day_off, wrapped

inlined = register_jitable(fastmath={"contract", "arcp"}, error_model="numpy", forceinline=True)


class Present(NamedTuple):
    """`clock` and `day` are the latest check-in's, and `now` and `gap` the request's."""

    clock: float
    day: float
    steps_today: int
    now: float
    gap: float


class When(NamedTuple):
    """When a visit was. Spans are in hours.

    Attributes:
        lately: Its weight, which fades with both its `age` and the `steps` since.
        wait: Since the check-in before it, whose own are `before_clock` and `before_day`.
        stay: Until the check-in after it.
        away: Since the user's previous visit to this place.
    """

    clock: float
    day: float
    age: float
    steps: int
    lately: float
    before_clock: float
    before_day: float
    step_of_day: int
    wait: float
    stay: float
    away: float


class Approach(NamedTuple):
    """How the user came to a visit, compared with how they came to the present.

    Attributes:
        later_lasts: How many more times they have been at their last place since.
        since_last: Hours since they had been at that place.
        km: From that place to the one that they came from.
        like_trail, like_day: How much the steps before it, and its day so far, match today's.
    """

    from_last: bool
    two_from_last: bool
    two_from_second: bool
    to_last: bool
    from_itself: bool
    from_category: bool
    later_lasts: int
    since_last: float
    km: float
    like_trail: float
    like_day: float


@inlined
def weight_of(age: float, steps: int) -> float:
    return 0.5 * (fading(age / (24 * 45)) + fading(steps / 80))


@inlined
def tally_visit(visit: Any, present: Present, when: When, opens_place_day: bool) -> None:
    visit.visits, visit.days_visited, visit.lately = 1, opens_place_day, when.lately
    visit.today, visit.yesterday = when.day == present.day, when.day == present.day - 1
    visit.past_day, visit.past_week = fading(when.age / 36), fading(when.age / (24 * 10))
    visit.past_season = fading(when.age / (24 * 200))
    visit.past_3_steps, visit.past_10_steps = fading(when.steps / 3), fading(when.steps / 10)
    visit.past_40_steps = fading(when.steps / 40)


@inlined
def tally_rhythm(visit: Any, present: Present, when: When) -> None:
    """With no request time, all that can be matched is the clock at the latest check-in."""
    lately, day_off = when.lately, is_day_off(present.day)
    after = lately * (when.step_of_day > 0)
    off_clock = when.before_clock - present.clock
    visit.after_this_hour = after * bell(apart(off_clock, 24.0) / 1.5)
    visit.after_these_hours = after * bell(apart(off_clock, 24.0) / 4)
    visit.after_hours_alike = visit.after_these_hours * (is_day_off(when.before_day) == day_off)
    visit.after_weekday = after * bell(apart(off_clock, 168.0) / 8)

    # Was this the next check-in, on a day or in a week when the clock showed what it does now?
    ahead = wrapped(when.clock - present.clock - 0.01, 24.0)
    week_ahead = wrapped(when.clock - present.clock - 0.01, 168.0)
    visit.next_from_clock = lately * (ahead < when.wait)
    on_like_day = is_day_off(day_of(when.clock - ahead)) == day_off
    visit.next_from_clock_alike = visit.next_from_clock * on_like_day
    visit.next_from_week_clock = lately * (week_ahead < when.wait)
    visit.hour_ahead = lately * bell(apart(ahead - 0.7, 24.0) / 1.2)
    visit.hours_ahead = lately * bell(apart(ahead - 3.5, 24.0) / 2.5)
    visit.half_day_ahead = lately * bell(apart(ahead - 10, 24.0) / 5)
    visit.week_ahead = lately * fading(week_ahead / 24)

    visit.opens_day = lately * (when.day != when.before_day)
    visit.next_morning = visit.opens_day * (is_day_off(when.day) == is_day_off(present.day + 1))
    visit.same_step_of_day = lately * (when.step_of_day == present.steps_today)
    visit.after_a_moment = lately * (when.wait < 0.25)
    visit.then_break, visit.then_moment = lately * (when.stay > 8), lately * (when.stay < 0.25)


@inlined
def tally_sequence(visit: Any, when: When, approach: Approach) -> None:
    lately, at_hour, follows = when.lately, visit.after_these_hours, approach.from_last
    visit.after_last, visit.after_last_lately = follows, follows * lately
    visit.after_last_just, visit.after_last_at_hour = (
        follows * visit.past_10_steps,
        follows * at_hour,
    )
    visit.after_last_latest = follows * fading(approach.later_lasts)
    visit.after_last_latest_few = follows * fading(approach.later_lasts / 6)
    visit.after_last_same_day = follows * lately * (when.day == when.before_day)
    visit.after_last_two = follows * approach.two_from_second * lately
    visit.two_after_last = approach.two_from_last * lately
    visit.two_after_second = approach.two_from_second * lately
    visit.before_last, visit.after_itself = approach.to_last * lately, approach.from_itself * lately
    visit.soon_after_last = lately * (approach.since_last < 0.5)
    visit.hours_after_last = lately * (approach.since_last < 8)
    visit.after_category = approach.from_category * lately
    visit.after_category_at_hour = approach.from_category * at_hour
    visit.after_close_by = lately * bell(approach.km / 0.5)
    visit.after_area = lately * bell(approach.km / 3)
    visit.after_like_trail = lately * approach.like_trail**2
    visit.after_like_trail_at_hour = at_hour * approach.like_trail**2
    visit.after_like_day = lately * approach.like_day**2


@inlined
def tally_request_time(visit: Any, present: Present, when: When, away_by_now: float) -> None:
    lately, off_now, day = when.lately, apart(when.clock - present.now, 24.0), day_of(present.now)
    visit.that_day, visit.around_now = when.day == day, abs(off_now) <= 1.5
    visit.at_minute, visit.at_hour = lately * bell(off_now / 0.4), lately * bell(off_now / 1.3)
    visit.at_hours = lately * bell(off_now / 4)
    visit.at_hour_just = visit.past_10_steps * bell(off_now / 1.3)
    on_like_day = is_day_off(when.day) == is_day_off(day)
    visit.at_minute_alike = visit.at_minute * on_like_day
    visit.at_hour_alike = visit.at_hour * on_like_day
    visit.at_weekday = lately * bell(apart(when.clock - present.now, 168.0) / 3)
    like_gap = alike(when.wait, present.gap)
    visit.at_gap, visit.at_gap_and_hour = lately * like_gap, visit.at_hours * like_gap
    visit.at_return = lately * alike(when.away, away_by_now)
    visit.after_last_at_gap = visit.after_last_lately * like_gap
    visit.after_last_now = visit.after_last * visit.at_hours
