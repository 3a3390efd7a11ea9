"""Training examples: a sample of each query's candidates, with a byte for each feature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Floats, Ints
from nextpoi.data.kernels import kernel
from nextpoi.data.places import Places
from nextpoi.data.queries import Spans
from nextpoi.models.ranker.candidates import Candidates, choose_largest
from nextpoi.models.ranker.evidence import Described, Evidence, Index
from nextpoi.models.ranker.features import CONTEXT
from nextpoi.models.ranker.network import LARGEST_INPUT, OWN, Choice, Scaling
from nextpoi.threads import in_threads

STEPS_PER_UNIT = 127 // LARGEST_INPUT
_OWN_SAMPLED, _OWN_LIKELIEST, _NEW_SAMPLED = 16, 9, 48
_QUERIES_PER_CHUNK = 256
_QUERIES_TO_SCALE_BY = 2048


class Sample(NamedTuple):
    """Arrays of queries by sampled candidates.

    Attributes:
        entries: Where each came from among all the candidates, or UNKNOWN for padding.
        offsets: To add to the logits, so that a sampled candidate stands for those left out.
        answer: For each query, the target's column, or one past the last if it is no candidate.
    """

    entries: Ints
    offsets: Floats
    answer: Ints


class Examples(NamedTuple):
    """`inputs` and `context` are in 1 / STEPS_PER_UNIT."""

    inputs: Ints
    context: Ints
    offsets: Floats
    answer: Ints
    scaling: Scaling
    context_scaling: Scaling


def sampled(
    choice: Choice, evidence: Evidence, targets: Ints, rng: np.random.Generator
) -> tuple[Described, Sample]:
    if choice is OWN:
        tally = evidence.habits.tally
        likelihood = (tally["lately"] + 3 * tally["after_last_lately"]).astype(np.float64)
        sample = _draw(evidence.habits.own, targets, likelihood, _OWN_LIKELIEST, _OWN_SAMPLED, rng)
        return evidence.own_places(sample.entries), sample
    found = evidence.discover()
    sample = _draw(found.new, targets, np.zeros(len(found.links)), 1, _NEW_SAMPLED, rng)
    return evidence.new_places(found, sample.entries), sample


def make_examples(
    choice: Choice,
    index: Index,
    spans: Spans,
    places: Places,
    targets: Ints,
    seed: int,
    advance: Callable[[int], None],
    without: tuple[str, ...] = (),
) -> Examples:
    def describe(which: Ints | slice, number: int) -> tuple[Floats, Described, Sample]:
        evidence, rng = (
            Evidence(index, spans.take(which), places),
            np.random.default_rng([seed, number]),
        )
        return evidence.context, *sampled(choice, evidence, targets[which], rng)

    count = len(targets)
    spread_out = np.linspace(0, count - 1, min(count, _QUERIES_TO_SCALE_BY), dtype=np.int64)
    context, described, sample = describe(spread_out, count)
    width = sample.entries.shape[1]
    examples = Examples(
        np.empty((count, width, len(choice.features)), np.int8),
        np.empty((count, len(CONTEXT)), np.int8),
        np.empty((count, width), np.float32),
        np.empty(count, np.int64),
        Scaling.fit(
            choice.features, described.values[described.candidates.pois != UNKNOWN], without
        ),
        Scaling.fit(CONTEXT, context, without),
    )

    def fill(first: int) -> int:
        chunk = slice(first, first + _QUERIES_PER_CHUNK)
        context, described, sample = describe(chunk, first)
        _store(examples.scaling(described.values, True), examples.inputs[chunk])
        _store(examples.context_scaling(context, True), examples.context[chunk])
        examples.offsets[chunk], examples.answer[chunk] = sample.offsets, sample.answer
        return len(context)

    for done in in_threads(fill, range(0, count, _QUERIES_PER_CHUNK)):
        advance(done)
    return examples


def _store(inputs: Floats, out: Ints) -> None:
    inputs *= STEPS_PER_UNIT
    out[...] = np.rint(inputs, out=inputs).reshape(out.shape)


def _draw(
    listed: Candidates,
    targets: Ints,
    likelihood: Floats,
    likeliest: int,
    size: int,
    rng: np.random.Generator,
) -> Sample:
    shape = len(targets), size
    sample = Sample(
        np.full(shape, UNKNOWN), np.full(shape, -np.inf, np.float32), np.full(shape[0], size)
    )
    _fill_sample(
        listed.starts,
        listed.entries_of(targets),
        likelihood,
        likeliest,
        rng.random(len(likelihood)),
        sample,
    )
    return sample


@kernel()
def _fill_sample(
    starts: Ints, target: Ints, likelihood: Floats, likeliest: int, chance: Floats, out: Sample
) -> None:
    """The likeliest are always in, and so is the target. Unless it is one of those it takes the
    offset of the drawn ones, or the offset would give it away (McFadden, 1978)."""
    size = out.entries.shape[1]
    for query in range(len(target)):
        first, end, entries = starts[query], starts[query + 1], out.entries[query]
        column = choose_largest(likelihood, first, end, entries[:likeliest])
        for kept in range(column):
            out.offsets[query, kept], chance[entries[kept]] = 0, -1
        left, wanted = end - first - column, size - column
        offset = np.log(max(1, left / wanted))
        if target[query] != UNKNOWN and chance[target[query]] >= 0:
            entries[column], out.offsets[query, column], chance[target[query]] = (
                target[query],
                offset,
                -1,
            )
            column, left = column + 1, left - 1
        for entry in range(first, end):
            if chance[entry] >= 0:
                if chance[entry] * left < size - column:
                    entries[column], out.offsets[query, column] = entry, offset
                    column += 1
                left -= 1
        for kept in range(column):
            if entries[kept] == target[query]:
                out.answer[query] = kept
