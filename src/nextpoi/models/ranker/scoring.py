"""From a batch of queries to probabilities."""

from typing import NamedTuple

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Shortlist
from nextpoi.models.ranker.atlas import Atlas
from nextpoi.models.ranker.candidates import Candidates
from nextpoi.models.ranker.discovery import Discoveries
from nextpoi.models.ranker.evidence import Described, Evidence
from nextpoi.models.ranker.habits import LATEST_CHECKINS
from nextpoi.models.ranker.network import Judge


class Chances(NamedTuple):
    """Entries of (query, place, probability), sorted by query."""

    query: Ints
    poi: Ints
    chance: Floats


class Shares(NamedTuple):
    """A softmax over each query's candidates and the rest. `log_total` is what it divides by."""

    inside: Chances
    rest: Floats
    log_total: Floats


def logits_of(
    judge: Judge, evidence: Evidence, described: Described
) -> tuple[Ints, Floats, Floats]:
    query, timed = described.candidates.query(), bool(evidence.spans.timed.any())
    return query, *judge.logits(described.values, evidence.context, query, timed)


def shares_of(judge: Judge, evidence: Evidence, described: Described) -> Shares:
    query, inside, rest = logits_of(judge, evidence, described)
    top = rest.copy()
    np.maximum.at(top, query, inside)
    odds, rest_odds = np.exp(inside - top[query]), np.exp(rest - top)
    total = np.bincount(query, odds, len(rest)) + rest_odds
    chances = Chances(query, described.candidates.pois, odds / total[query])
    return Shares(chances, rest_odds / total, top + np.log(total))


def beyond_the_candidates(
    judge: Judge, evidence: Evidence, queries: Queries, short: Ints, atlas: Atlas, new: Shares
) -> Chances:
    """More places for the queries that a filter, or a large k, left short.

    They are measured on the scale of the usual candidates, and share "somewhere else".
    """
    evidence, rule, lists = evidence.about(short), queries.eligibility, []
    for query, near in zip(short.tolist(), evidence.seeds(atlas), strict=True):
        history = queries.history(query).poi
        past, visits = np.unique(history, return_counts=True)
        past = past[np.argsort(-visits, kind="stable")]
        popular = atlas.by_visitors[: queries.k + len(past)]
        popular = popular[~np.isin(popular, past)][: queries.k]
        long_ago = past[rule.if_visited[past] & (len(history) > LATEST_CHECKINS)]
        lists.append(np.concatenate((near, popular, long_ago[: queries.k + LATEST_CHECKINS])))
    found = evidence.discover(Candidates.of_lists(lists), rule.if_new)
    width = np.int64(len(queries.places))
    keys = short[found.new.query()] * width + found.new.pois
    is_more = ~np.isin(keys, new.inside.query * width + new.inside.poi)
    described = evidence.new_places(Discoveries(found.new.where(is_more), found.links[is_more]))
    query, inside, _ = logits_of(judge, evidence, described)
    query = short[query]
    shares = np.exp(np.minimum(inside - new.log_total[query], 0))
    claimed = np.bincount(query, shares, len(queries))
    shares *= (new.rest / np.maximum(claimed, np.maximum(new.rest, 1e-300)))[query]
    return Chances(query, described.candidates.pois, shares)


def as_shortlist(queries: int, parts: list[Chances]) -> Shortlist:
    counts = [np.bincount(part.query, minlength=queries) for part in parts]
    shape = queries, max(1, np.sum(counts, axis=0).max())
    listed = Shortlist(np.full(shape, UNKNOWN, np.int32), np.zeros(shape, np.float32))
    filled = np.zeros(queries, np.int64)
    for (query, poi, chance), count in zip(parts, counts, strict=True):
        column = np.arange(len(query)) + (filled + count - np.cumsum(count))[query]
        listed.pois[query, column], listed.scores[query, column] = poi, chance
        filled += count
    return listed
