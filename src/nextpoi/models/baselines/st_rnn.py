"""ST-RNN."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.clock import HOUR
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Sizes
from nextpoi.models.baselines.shared.options import (
    LEARNING_RATES,
    REGULARISED,
    SAMPLERS,
    Dim,
    SampledOptions,
    Window,
)
from nextpoi.models.baselines.shared.sampling import Sampled, against
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.recurrent import Chains
from nextpoi.models.layers.rows import Table, add_rows, like, take
from nextpoi.models.training_options import LearningRate, WeightDecay
from nextpoi.models.windows import (
    Windows,
    anchored,
    request_times,
)

_KM_KNOTS = np.array([0, 0.5, 1, 2, 5, 10, 20, 50])
_TIME_KNOTS = 7
_MOST_IN_SPAN = 16


class STRNNOptions(SampledOptions):
    dim: Dim = 32
    span_hours: float = Field(default=6, gt=0, le=10_000)
    """The check-ins this close together enter the state in one step."""
    window: Window = 50
    learning_rate: LearningRate = 3e-2
    weight_decay: WeightDecay = 1e-6


def ramps(values: Tensor, knots: Floats) -> Tensor:
    """Weights, on a new second axis, for the first knot's matrix and each change to the next.

    Their sum interpolates linearly between knots, and stays constant past the last.
    """
    low = like(np.append(-1, knots[:-1]), values)[:, None]
    width = like(np.append(1, np.diff(knots)), values)[:, None]
    return (values[:, None] - low).div_(width).clamp_(0, 1)


class STRNNNetwork(Sampled):
    values_per_score = 64

    def __init__(self, sizes: Sizes, options: STRNNOptions) -> None:
        super().__init__(sizes, options)
        dim = options.dim
        self.places = Table(sizes.pois, dim, "places")
        self.users = Table(sizes.users, dim, "users")
        self.by_time, self.by_km = (
            nn.Parameter(torch.eye(dim) + 0.1 * dim**-0.5 * torch.randn(knots, dim, dim))
            for knots in (_TIME_KNOTS, len(_KM_KNOTS))
        )
        self.carry = nn.Linear(dim, dim, bias=False)
        self.start = nn.Parameter(torch.zeros(dim))

    def reach(self, queries: Queries) -> Ints:
        return anchored(queries.lengths, self.options.window)

    def interpolated(self, matrices: Tensor, knots: Floats, x: Tensor, values: Floats) -> Tensor:
        """Each row of `x` through the matrix at each of its values: rows by d by values."""
        steps = matrices.diff(dim=0, prepend=torch.zeros_like(matrices[:1]))
        at_knots = (x @ steps.flatten(end_dim=1).T).unflatten(1, (len(knots), -1))
        return at_knots.mT @ ramps(like(values, x), knots)

    def span(self, steps: Windows, last: Ints, time: Ints) -> tuple[Pairs, Ints]:
        """The steps up to `last` within the span before `time`, and the one before them."""
        back = np.arange(1, _MOST_IN_SPAN)
        is_in = (
            steps.time.take(last[:, None] - back, mode="clip")
            > time[:, None] - self.options.span_hours * HOUR
        )
        length = 1 + (is_in & (back <= steps.position[last, None])).sum(axis=1)
        before = np.where(length <= steps.position[last], last - length, -1)
        return Pairs.spans(last + 1 - length, length), before

    def context(self, steps: Windows, span: Pairs, time: Ints, km: Floats) -> Tensor:
        """The sum over each span, as spans by d by the places that `km` is to."""
        hours = (time[span.owner] - steps.time[span.columns]) / HOUR
        knots = np.linspace(0, self.options.span_hours, _TIME_KNOTS)
        timed = self.interpolated(
            self.by_time, knots, self.places(steps.poi[span.columns]), hours[:, None]
        )
        return add_rows(
            self.interpolated(self.by_km, _KM_KNOTS, timed[..., 0], km), span.owner, len(span)
        )

    def states(self, steps: Windows) -> Tensor:
        """At every check-in's own time and place, and then the start."""
        span, before = self.span(steps, np.arange(len(steps)), steps.time)
        km = steps.km_between(span.owner, span.columns)
        context = self.context(steps, span, steps.time, km[:, None])[..., 0]
        states = Chains(before).unroll(
            lambda x, state: ((x + self.carry(state[0])).sigmoid(),), context, (self.start,)
        )
        return torch.cat((states, self.start[None]))

    def scores(self, queries: Queries, candidates: Ints | None = None) -> Tensor:
        steps, (time, _) = Windows(queries, self.reach(queries)), request_times(queries)
        span, before = self.span(steps, steps.last, time)
        own = None if candidates is None else candidates[span.owner]
        km = steps.km_to(span.columns, self.sizes.pois, own)
        carried = self.carry(take(self.states(steps), before % (len(steps) + 1)))
        states = self.context(steps, span, time, km).add_(carried[..., None]).sigmoid_()
        places = self.places.weight if candidates is None else self.places(candidates)
        by_state = (states * places.mT.contiguous()).sum(dim=1)
        return by_state + against(self.users(queries.user), self.places.weight, candidates)


class STRNN(BaselineModel):
    """A recurrent state through matrices that depend on the time gap and the distance.

    Liu, Wu, Wang and Tan, AAAI 2016, from memory of the paper; no code of the authors was found.
    Departures: each candidate gets a state from its own distances, never the target's; a span
    always holds the latest check-in, and at most 16; the knots are ours.
    """

    name = "st-rnn"
    needs, uses_request_time = ("coordinates",), True
    validation_targets = 2000
    options_type, network_type = STRNNOptions, STRNNNetwork
    search_space: ClassVar[SearchSpace] = {
        **LEARNING_RATES,
        **SAMPLERS,
        "weight_decay": REGULARISED["weight_decay"],
        "dim": [13, 32, 64],
        "span_hours": [3.0, 6.0, 12.0],
    }
