"""The two networks, written once for both PyTorch, which trains them, and NumPy, which serves them.

One shares a query's probability between the user's own places and "a new place". The other shares
that between the new candidates and "somewhere else".
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nextpoi.data.arrays import Arrays, Bools, Floats, Ints
from nextpoi.models.ranker.features import CONTEXT, NEW_PLACE, OWN_PLACE, Feature

# Inputs stay within this many deviations, so that training can keep each in a byte.
LARGEST_INPUT = 6.0
_ROWS_IN_CACHE = 1024

Weights = Mapping[str, Any]
Silu = Callable[[Any], Any]


@dataclass(frozen=True)
class Choice:
    """What a network chooses among.

    Attributes:
        prior: The powers of the features whose product ranks the candidates before any training.
        rest_prior: The same for all that lies outside the candidates, from the context.
    """

    name: str
    features: tuple[Feature, ...]
    prior: dict[str, float]
    rest_prior: dict[str, float]


OWN = Choice("own", OWN_PLACE, {"lately": 1.0}, {"first_lately": 1.0})
NEW = Choice("new", NEW_PLACE, {"visitors": 0.5, "km": -0.8}, {})


@dataclass(frozen=True, eq=False)
class Scaling:
    """From features to a network's inputs."""

    features: tuple[Feature, ...]
    mean: Floats
    spread: Floats

    @classmethod
    def fit(
        cls, features: tuple[Feature, ...], sample: Floats, without: tuple[str, ...] = ()
    ) -> Self:
        floors = np.array([feature.floor for feature in features], np.float32)
        logs = np.ma.masked_invalid(np.log(sample[:: 1 + len(sample) // 20_000] + floors))
        mean, deviation = logs.mean(axis=0), logs.std(axis=0)
        widest = np.abs(logs - mean).max(axis=0) / (LARGEST_INPUT - 1) if len(sample) else deviation
        # A feature that the sample never has is scaled to nothing: its weights were never trained.
        spread = np.ma.filled(np.maximum(deviation + 0.1, widest), np.inf)
        spread[[feature.group in without for feature in features]] = np.inf
        return cls(features, np.ma.filled(mean, 0).astype(np.float32), spread.astype(np.float32))

    @cached_property
    def floors(self) -> Floats:
        return np.array([feature.floor for feature in self.features], np.float32)

    @cached_property
    def is_timed(self) -> Bools:
        return np.array([feature.timed for feature in self.features])

    def __call__(self, values: Floats, timed: bool) -> Floats:
        """Without a request time, the timed features count as average."""
        inputs = np.log(values + self.floors)
        inputs -= self.mean
        inputs *= (timed | ~self.is_timed) / self.spread
        np.copyto(inputs, 0, where=np.isnan(inputs))
        return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs)


def read_context(w: Weights, context: Any, silu: Silu) -> tuple[Any, Any]:
    """What each query adds to its candidates' first layer, and the logit of the rest."""
    about = silu(context @ w["context"] + w["context_bias"])
    rest = about @ w["rest"] + context @ w["rest_direct"] + w["rest_bias"]
    return about @ w["shift"] + w["first_bias"], rest[..., 0]


def read_candidates(w: Weights, inputs: Any, shift: Any, silu: Silu) -> Any:
    hidden = silu(inputs @ w["first"] + shift)
    hidden = silu(hidden @ w["second"] + w["second_bias"])
    return (hidden @ w["last"] + inputs @ w["direct"])[..., 0]


def _silu(x: Floats) -> Floats:
    """In place, as x/2 * (1 + tanh(x/2)), which cannot overflow."""
    x *= 0.5
    gate = np.tanh(x)
    gate += 1
    x *= gate
    return x


class Judge:
    """A trained network."""

    def __init__(self, scaling: Scaling, context_scaling: Scaling, weights: Arrays) -> None:
        self.scaling, self.context_scaling = scaling, context_scaling
        # Products round differently in batches of different sizes. Computed in float64 and then
        # rounded to float32, scores come out the same.
        self._weights = {name: array.astype(np.float64) for name, array in weights.items()}

    def logits(
        self, values: Floats, context: Floats, query: Ints, timed: bool
    ) -> tuple[Floats, Floats]:
        """Of each row of features, and of each query's rest. `query` says whose a row is."""
        inputs = self.scaling(values, timed)
        scaled = self.context_scaling(context, timed).astype(np.float64)
        shift, rest = read_context(self._weights, scaled, _silu)
        inside = np.empty(len(inputs))
        for first in range(0, len(inputs), _ROWS_IN_CACHE):
            rows = slice(first, first + _ROWS_IN_CACHE)
            block = inputs[rows].astype(np.float64)
            inside[rows] = read_candidates(self._weights, block, shift[query[rows]], _silu)
        return inside, rest

    def state(self, choice: Choice) -> Arrays:
        arrays = {f"weights.{name}": w.astype(np.float32) for name, w in self._weights.items()}
        for name, scaling in (("scaling", self.scaling), ("context_scaling", self.context_scaling)):
            arrays[name] = np.stack((scaling.mean, scaling.spread))
        return {f"{choice.name}.{name}": array for name, array in arrays.items()}

    @classmethod
    def restored(cls, choice: Choice, state: Arrays) -> Self:
        prefix = f"{choice.name}.weights."
        return cls(
            Scaling(choice.features, *state[f"{choice.name}.scaling"]),
            Scaling(CONTEXT, *state[f"{choice.name}.context_scaling"]),
            {name.removeprefix(prefix): w for name, w in state.items() if name.startswith(prefix)},
        )
