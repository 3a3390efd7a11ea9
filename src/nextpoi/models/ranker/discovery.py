"""Places that a user has not been to, gathered from where others went."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints
from nextpoi.data.clock import HOUR
from nextpoi.data.kernels import kernel
from nextpoi.data.queries import Spans
from nextpoi.data.slots import claim_slot, empty_slots, slot_of
from nextpoi.models.ranker.candidates import Candidates, choose_largest
from nextpoi.models.ranker.crowd import HAUNTS, Crowd
from nextpoi.models.ranker.features import LINKS, Records, record_type
from nextpoi.models.ranker.habits import LATEST_CHECKINS, Habits
from nextpoi.models.ranker.rhythm import fading

# Peers are found among the latest visitors of the user's latest places.
_SHARED_PLACES, _VISITORS_ASKED, _PEERS = 64, 64, 48
# Others' visits to the user's last few places lead to what they did a few steps either side.
_TRAIL, _SAMPLES, _EARLIER_SAMPLES, _REACH = 12, 96, 24, 4
_KEPT_PER_SOURCE = 64
_MOST_LINKED = (_SAMPLES + (_TRAIL - 1) * _EARLIER_SAMPLES) * 2 * _REACH + _PEERS * HAUNTS
_MOST_MET = _SHARED_PLACES * _VISITORS_ASKED
_LINKS = record_type(*LINKS)


class Discoveries(NamedTuple):
    new: Candidates
    links: Records


class _Met(NamedTuple):
    """The users who share a place with the query's, by slot."""

    table: Ints
    users: Ints
    likeness: Floats


def discover(
    spans: Spans, habits: Habits, crowd: Crowd, seeds: Candidates, allowed: Bools
) -> Discoveries:
    """The seeds, and the allowed places to which others lead best, but none of the user's own."""
    room = len(seeds.pois) + len(spans.end) * 2 * _KEPT_PER_SOURCE
    starts, pois, links = (
        np.zeros_like(seeds.starts),
        np.empty(room, np.int32),
        np.empty(room, _LINKS),
    )
    slots = LATEST_CHECKINS + _MOST_LINKED + int(np.diff(seeds.starts).max(initial=0))
    _discover(
        spans, habits, crowd, seeds, allowed, slots, Discoveries(Candidates(starts, pois), links)
    )
    return Discoveries(Candidates(starts, pois[: starts[-1]]), links[: starts[-1]])


@kernel(error_model="numpy")
def _discover(
    spans: Spans,
    habits: Habits,
    crowd: Crowd,
    seeds: Candidates,
    allowed: Bools,
    slots: int,
    out: Discoveries,
) -> None:
    table, linked, links = empty_slots(slots), np.empty(slots, np.int32), np.zeros(slots, _LINKS)
    met = _Met(empty_slots(_MOST_MET), np.empty(_MOST_MET, np.int32), np.empty(_MOST_MET))
    strength, is_open = np.empty(slots), np.empty(slots, np.bool_)
    chosen, no_links, count = np.empty(_KEPT_PER_SOURCE, np.int64), np.zeros(1, _LINKS), 0
    for query in range(len(spans.end)):
        user, first, end = spans.user[query], habits.own.starts[query], habits.own.starts[query + 1]
        used = 0
        for place in habits.own.pois[first:end]:
            _, used = _claim(table, linked, place, used)
        own = used
        for place in seeds.pois[seeds.starts[query] : seeds.starts[query + 1]]:
            if place != UNKNOWN:
                _, used = _claim(table, linked, place, used)
        seeded = used
        users = _meet(crowd, habits, first, min(end, first + _SHARED_PLACES), user, met)
        for step in range(min(own, _TRAIL)):
            used = _follow(crowd, linked[step], step, user, met, table, linked, links, used)
        for rank in range(choose_largest(met.likeness, 0, users, chosen[:_PEERS])):
            peer, likeness = met.users[chosen[rank]], met.likeness[chosen[rank]]
            for entry in range(crowd.haunt_starts[peer], crowd.haunt_starts[peer + 1]):
                slot, used = _claim(table, linked, crowd.haunts[entry], used)
                links[slot].peers += likeness
                links[slot].close_peers += likeness / (1 + rank)
                links[slot].peer_count += 1

        for slot in range(own, used):
            is_open[slot] = slot >= seeded and allowed[linked[slot]]
            if slot < seeded:
                out.new.pois[count], out.links[count] = linked[slot], links[slot]
                count += 1
        for by_peers in (False, True):
            for slot in range(own, used):
                link = links[slot]
                by_trail = link.others_next + link.others_soon + link.others_before
                by_trail += 0.2 * link.others_around + 0.3 * link.others_trail
                strength[slot] = is_open[slot] * (
                    link.peers + link.close_peers if by_peers else by_trail
                )
            for rank in range(choose_largest(strength, own, used, chosen)):
                slot = chosen[rank]
                out.new.pois[count], out.links[count] = linked[slot], links[slot]
                is_open[slot], count = False, count + 1
        out.new.starts[query + 1] = count
        for entry in range(out.new.starts[query], count):
            _compare_visitors(crowd, out.new.pois[entry], user, met, out.links[entry])
        table.fill(UNKNOWN)
        met.table.fill(UNKNOWN)
        for slot in range(used):
            links[slot] = no_links[0]


@register_jitable(forceinline=True)
def _claim(table: Ints, keys: Ints, key: int, used: int) -> tuple[int, int]:
    """The key's slot, and how many are now in use."""
    slot = claim_slot(table, key, used)
    keys[slot] = key
    return slot, used + (slot == used)


@register_jitable(error_model="numpy")
def _meet(crowd: Crowd, habits: Habits, first: int, end: int, user: int, met: _Met) -> int:
    """A shared place counts for more the fewer visit it, and a user the fewer places they have."""
    count, visitors = 0, crowd.visitors
    for entry in range(first, end):
        place = habits.own.pois[entry]
        if place >= len(crowd.place_periods):
            continue
        start, stop = crowd.visitor_starts[place], crowd.visitor_starts[place + 1]
        others = 0
        for index in range(start, min(stop, start + 4 * _VISITORS_ASKED + 1)):
            others += visitors[index] != user
        weight = 3 * np.sqrt(habits.tally[entry].lately) / (min(others, 4 * _VISITORS_ASKED) + 2)
        asked = 0
        for index in range(start, stop):
            if visitors[index] != user:
                slot, now_met = _claim(met.table, met.users, visitors[index], count)
                met.likeness[slot] = weight + (met.likeness[slot] if slot < count else 0.0)
                count, asked = now_met, asked + 1
                if asked == _VISITORS_ASKED:
                    break
    for slot in range(count):
        other = met.users[slot]
        met.likeness[slot] /= np.sqrt(
            crowd.haunt_starts[other + 1] - crowd.haunt_starts[other] + 10
        )
    return count


@register_jitable(error_model="numpy")
def _compare_visitors(crowd: Crowd, place: int, user: int, met: _Met, link: Any) -> None:
    """How like the user a place's latest visitors are, whether or not they are among the peers."""
    if place >= len(crowd.place_periods):
        return
    asked, total = 0, 0.0
    for index in range(crowd.visitor_starts[place], crowd.visitor_starts[place + 1]):
        if crowd.visitors[index] != user:
            slot = slot_of(met.table, crowd.visitors[index])
            likeness = 0.0 if slot == UNKNOWN else met.likeness[slot]
            link.likest_visitor = max(link.likest_visitor, likeness)
            asked, total = asked + 1, total + likeness
            if asked == _VISITORS_ASKED:
                break
    link.visitors_likeness = total / (asked + 2)


@register_jitable(error_model="numpy")
def _follow(
    crowd: Crowd,
    place: int,
    step: int,
    user: int,
    met: _Met,
    table: Ints,
    linked: Ints,
    links: Records,
    used: int,
) -> int:
    """Link what others did around their visits to the user's `step`-th latest place."""
    if place >= len(crowd.place_periods):
        return used
    left = _EARLIER_SAMPLES if step else _SAMPLES
    for index in range(crowd.sample_starts[place], crowd.sample_starts[place + 1]):
        row = crowd.samples[index]
        other = crowd.user[row]
        if other == user:
            continue
        peer, weight = slot_of(met.table, other), 1 / (1 + crowd.nth_latest[row])
        likeness = 0.0 if peer == UNKNOWN else met.likeness[peer]
        lowest = max(row - _REACH, crowd.counted_from[other])
        for near in range(lowest, min(row + _REACH + 1, crowd.end[other])):
            slot, used = _claim(table, linked, crowd.poi[near], used)
            link, soon = links[slot], fading(abs(crowd.time[near] - crowd.time[row]) / (12 * HOUR))
            link.peers_around += weight * likeness * (0.2 + soon) / (1 + step)
            if step:
                link.others_trail += weight * (0.2 + soon) / np.sqrt(step)
            else:
                link.others_next += weight * (near == row + 1)
                link.others_soon += weight * soon * (near > row)
                link.others_before += weight * soon * (near < row)
                link.others_around += weight
        left -= 1
        if not left:
            break
    return used
