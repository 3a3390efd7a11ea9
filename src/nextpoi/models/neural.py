"""The base of models that are PyTorch networks: seeds, devices, training and weights."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Arrays, Floats, Ints
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.contract import Fit, Model, Run
from nextpoi.models.devices import choose_device, choose_dtype, seeded
from nextpoi.models.layers.rows import Softmax, cross_entropy
from nextpoi.models.layers.sampled_softmax import SampledSoftmax
from nextpoi.models.memory import Cost, check_room
from nextpoi.models.training import Trainer
from nextpoi.models.training_options import TrainingOptions

Scorer = TypeVar("Scorer", bound=nn.Module)

# Both are above the papers' largest logs, which so keep the papers' batches.
_PLACES_PER_BATCH, _SAMPLES_PER_BATCH = 1 << 15, 1 << 21


def log_popularity(log: Log) -> Tensor:
    """Scores for a query that gives a network nothing to go on."""
    return torch.tensor(log.poi_counts() / len(log), dtype=torch.float32).log()


class Network(nn.Module, Generic[Scorer]):
    """What is trained. `notes` tell the user how it adapted to the log."""

    # Whether its loss calls `softmax` over the places.
    has_softmax = True

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self.softmax: Softmax = cross_entropy

    @abstractmethod
    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        """The mean loss of a batch, with the heavy products in `dtype`."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """A copy for serving, with whatever no query changes computed once.

        Called with queries, it gives their scores for the training places.
        """


class NeuralModel(Model, Generic[Scorer]):
    options_type = TrainingOptions
    options: TrainingOptions
    # What a step holds for each check-in of its batch.
    bytes_per_sample = 20_000

    @abstractmethod
    def build(self, log: Log) -> Network[Scorer]:
        """A new network for this log, on the CPU."""

    @abstractmethod
    def blank_scorer(self, state: Arrays) -> Scorer:
        """A scorer of the right shape to take this saved state."""

    @property
    def stops_early(self) -> bool:
        return self.options.patience > 0

    @abstractmethod
    def table_bytes(self, log: Log) -> int:
        """What a fit holds at its peak for the weights that grow with the log."""

    def costs(self, log: Log) -> list[Cost]:
        what = f"the vectors of {len(log.places):,} places"
        rows = min(len(log), self._chosen_batch_size(log, len(log)))
        return [
            Cost(self.table_bytes(log), what, "lower dim with --set, or use --model ranker"),
            Cost(
                rows * self.bytes_per_sample, f"a batch of {rows:,}", "lower batch_size with --set"
            ),
        ]

    def check_memory(self, log: Log, device: str) -> None:
        if (chosen := choose_device(device)).type == "cuda":
            check_room(self.name, self.costs(log), torch.cuda.mem_get_info(chosen)[1], "the GPU")
        else:
            super().check_memory(log, device)

    def batch_size(self, log: Log, samples: int) -> int:
        """In place of the default. Whatever its size, a step goes over whole tables and graphs.

        On a large log the batch grows with those, so that an epoch's time stays in proportion.
        """
        growth = max(len(log.places) / _PLACES_PER_BATCH, samples / _SAMPLES_PER_BATCH)
        return self.options.batch_size * math.ceil(growth)

    def _chosen_batch_size(self, log: Log, samples: int) -> int:
        is_default = self.options.batch_size == self.options_type.model_fields["batch_size"].default
        return self.batch_size(log, samples) if is_default else self.options.batch_size

    def step_options(self, network: Network[Scorer], log: Log, targets: Ints) -> TrainingOptions:
        """Adapt the batches, and the network's softmax, to the size of the log."""
        options, size = self.options, self._chosen_batch_size(log, len(targets))
        if len(log.places) > 4 * options.sampled_places and network.has_softmax:
            targeted = np.bincount(targets, minlength=len(log.places))
            network.softmax = SampledSoftmax(targeted, options.sampled_places)
            network.notes.append(
                f"{self.name} trains on a sample of the {len(log.places):,} places at each step "
                "(sampled_places). It still ranks them all."
            )
        if size > options.batch_size:
            network.notes.append(f"For a log this large, {self.name}'s batch_size is {size:,}.")
        return options.model_copy(update={"batch_size": size})

    def trainer(self, network: Network[Scorer], log: Log, run: Run) -> Trainer:
        device = choose_device(run.device)
        dtype = choose_dtype(self.options.precision, device)
        queries = Queries.before(log, run.targets, time_given=run.time_given)
        targets = log.checkins.poi[run.targets]

        def loss(batch: Ints) -> Tensor:
            return network.loss(queries[batch], targets[batch], dtype)

        options = self.step_options(network, log, targets)
        return Trainer(self.name, network.to(device), loss, options, run)

    def fit(self, log: Log, run: Run) -> Fit:
        self.check_targets(log, run)
        self._drop_scorer()
        with seeded(run.seed, choose_device(run.device)):
            network = self.build(log)
            trainer = self.trainer(network, log, run)
            for note in network.notes:
                run.progress.say(note)
            fit = trainer.train(
                self._validation(network, run), self.options.patience, run.checkpoint
            )
            del trainer  # with its optimizer's state
        self._freeze(network)
        fit.notes += network.notes
        return fit

    def _validation(self, network: Network[Scorer], run: Run) -> Callable[[], float] | None:
        if not self.stops_early or (validate := run.validate) is None:
            return None

        def score_current_weights() -> float:
            self._freeze(network)
            ndcg = validate(self)
            self._drop_scorer()
            return ndcg

        return score_current_weights

    def _drop_scorer(self) -> None:
        """Its float64 tables would add to training's peak memory."""
        vars(self).pop("_scorer", None)

    @torch.no_grad()
    def _freeze(self, network: Network[Scorer]) -> None:
        network.zero_grad()
        self._serve(network.eval().scorer())

    def _serve(self, scorer: Scorer) -> None:
        # Products round differently in batches of different sizes. Computed in float64 and then
        # rounded to float32, scores come out the same.
        self._scorer = scorer.double().eval()

    @torch.no_grad()
    def score(self, queries: Queries) -> Floats:
        return self._scorer(queries).float().cpu().numpy()

    def state(self) -> Arrays:
        return {
            key: (value.float() if value.is_floating_point() else value).cpu().numpy()
            for key, value in self._scorer.state_dict().items()
        }

    def restore(self, state: Arrays, device: str) -> None:
        with torch.device("meta"):
            scorer = self.blank_scorer(state)
        scorer.load_state_dict(
            {k: torch.tensor(state[k]) for k in scorer.state_dict()}, assign=True
        )
        self._serve(scorer.to(choose_device(device)))
