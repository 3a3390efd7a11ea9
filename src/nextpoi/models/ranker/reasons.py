"""What lifts a place's score, in plain words."""

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.models.contract import Reason
from nextpoi.models.ranker.candidates import Candidates
from nextpoi.models.ranker.evidence import Described, Evidence
from nextpoi.models.ranker.features import OWN_PLACE, TALLY
from nextpoi.models.ranker.habits import LATEST_CHECKINS
from nextpoi.models.ranker.network import Judge, Scaling
from nextpoi.models.ranker.wording import Facts, describe

_MOST_REASONS = 3
_LEAST_SHARE = 0.08
_ORDERS = 8
_LATELY = [feature.name for feature in TALLY].index("lately")


def reasons_for(own: Judge, new: Judge, evidence: Evidence, pois: Ints) -> list[list[Reason]]:
    """For one query. A place is compared with the query's usual candidates of its own kind."""
    visited = evidence.own_places()
    asked = evidence.new_places(evidence.discover(Candidates.of_lists([pois])))
    usual = evidence.new_places(evidence.discover())
    found = {}
    for judge, described, ordinary in ((own, visited, visited), (new, asked, usual)):
        for entry in np.flatnonzero(np.isin(described.candidates.pois, pois)):
            poi, values = int(described.candidates.pois[entry]), described.values[entry]
            effects = effects_of(judge, evidence, values, ordinary)
            names = (feature.name for feature in judge.scaling.features)
            found[poi] = _worded(
                effects, _facts(evidence, poi, dict(zip(names, values.tolist(), strict=True)))
            )
    return [found[poi] for poi in pois.tolist()]


def effects_of(
    judge: Judge, evidence: Evidence, values: Floats, ordinary: Described
) -> dict[str, float]:
    """Each group of features' Shapley value, from a few orders of swapping them in.

    They add up to the place's logit less that of an ordinary candidate.
    """
    scaling, timed = judge.scaling, bool(evidence.spans.timed[0])
    usual = usual_values(scaling, ordinary)
    groups, group = np.unique([f.group for f in scaling.features], return_inverse=True)
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(len(groups)), (_ORDERS, 1)), axis=1)
    turns = np.vstack((turns, len(groups) - 1 - turns))
    is_swapped = (turns[:, None, group] < np.arange(len(groups) + 1)[:, None]).reshape(
        -1, len(group)
    )
    mixed = np.where(is_swapped, values, usual)
    if scaling.features is OWN_PLACE:
        # Every tally grows with the visits. That growth is the visits' doing, so rhythm and
        # sequence are swapped as shares of them.
        lately = np.where(is_swapped, values[_LATELY], usual[_LATELY]).clip(1e-9)
        mixed[:, : len(TALLY)] *= (lately[:, [_LATELY]] / lately)[:, : len(TALLY)]
    scores, _ = judge.logits(mixed, evidence.context, np.zeros(len(mixed), int), timed)
    gains = np.diff(scores.reshape(len(turns), -1), axis=1)
    effects = np.take_along_axis(gains, turns, axis=1).mean(axis=0)
    return dict(zip(groups.tolist(), effects.tolist(), strict=True))


def usual_values(scaling: Scaling, ordinary: Described) -> Floats:
    """Geometric means, drawn towards those of training so that a lone candidate has reasons too."""
    logs = np.vstack((np.log(ordinary.values + scaling.floors), scaling.mean))
    return (np.exp(np.nanmean(logs, axis=0)) - scaling.floors).clip(0)


def _facts(evidence: Evidence, poi: int, features: dict[str, float]) -> Facts:
    return Facts(
        features,
        timed=bool(evidence.spans.timed[0]),
        category=evidence.places.category[poi],
        has_history=len(evidence.habits.own.pois) > 0,
        is_history_cut=bool(evidence.spans.end[0] - evidence.spans.start[0] > LATEST_CHECKINS),
    )


def _worded(effects: dict[str, float], facts: Facts) -> list[Reason]:
    total = max(sum(map(abs, effects.values())), 1e-300)
    reasons = [
        Reason(group, text, effect, effect / total)
        for group, effect in sorted(effects.items(), key=lambda item: -item[1])
        if effect > 0 and (text := describe(group, facts))
    ]
    strong = [reason for reason in reasons if reason.share >= _LEAST_SHARE][:_MOST_REASONS]
    return strong or reasons[:1] or [Reason("none", "nothing sets it apart", 0.0, 0.0)]
