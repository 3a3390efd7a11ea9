"""A baseline's network on the model contract."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Arrays, Ints
from nextpoi.data.changes import Change
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.baselines.shared.network import Baseline, Sizes
from nextpoi.models.contract import Run
from nextpoi.models.devices import choose_device, choose_dtype
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.rows import Table
from nextpoi.models.neural import NeuralModel, log_popularity
from nextpoi.models.training import Trainer
from nextpoi.models.training_options import StepOptions

# On a small log, patience would otherwise run out within a few steps of the default size.
_FEWEST_STEPS_PER_EPOCH = 24
_SMALLEST_BATCH = 32
# With its gradient, its two moments, its average, its best value and its copies for scoring.
_BYTES_PER_WEIGHT = 32


class _LoneTrainer(Trainer):
    """A baseline draws its samples for a whole batch, so each process of a cluster trains alone."""

    works_alone = True


class _BaselineTrainer(_LoneTrainer):
    network: Baseline
    queries: Queries

    def batches(self, epoch: int) -> list[Ints]:
        return list(self.network.batches(self.queries, self.options.batch_size))


class BaselineModel(NeuralModel[Baseline]):
    learned = "weights, and the sets of users and places that it knows"
    network_type: ClassVar[type[Baseline]]

    def build(self, log: Log) -> Baseline:
        network = self.network_type(self.network_type.sizes_of(log), self.options)
        network.prepare(log)
        return network

    def table_bytes(self, log: Log) -> int:
        with torch.device("meta"):
            network = self.network_type(self.network_type.sizes_of(log), self.options)
        # Some hold only the tables that they serve, until `prepare` adds those that they train.
        sizes = (sum(map(Tensor.numel, own)) for own in (network.parameters(), network.buffers()))
        return _BYTES_PER_WEIGHT * max(sizes)

    def batch_size(self, log: Log, samples: int) -> int:
        for_small_logs = max(_SMALLEST_BATCH, -(-samples // _FEWEST_STEPS_PER_EPOCH))
        return min(super().batch_size(log, samples), for_small_logs)

    def trainer(self, network: Baseline, log: Log, run: Run) -> Trainer:  # type: ignore[override]
        device = choose_device(run.device)
        dtype = choose_dtype(self.options.precision, device)

        def pretrain(
            purpose: str,
            part: nn.Module,
            loss: Callable[[Ints], Tensor],
            samples: int,
            steps: dict[str, Any],
        ) -> None:
            own = replace(run, targets=np.arange(samples), epochs=None)
            _LoneTrainer(f"{self.name} ({purpose})", part, loss, StepOptions(**steps), own).train()

        for layer in network.modules():
            if isinstance(layer, Dense):
                layer.training_dtype = dtype
        network.to(device).pretrain(pretrain)
        rows = network.samples(log, run.targets)
        queries = Queries.before(log, rows, time_given=run.time_given and self.uses_request_time)
        targets = log.checkins.poi[rows]
        trainer = _BaselineTrainer(
            self.name,
            network,
            lambda batch: network.loss(queries[batch], targets[batch], dtype),
            self.step_options(network, log, targets),
            replace(run, targets=rows),
        )
        trainer.queries = queries
        return trainer

    def state(self) -> Arrays:
        return super().state() | {"sizes": np.array(self._scorer.sizes)}

    def blank_scorer(self, state: Arrays) -> Baseline:
        return self.network_type(Sizes(*state["sizes"].tolist()), self.options)

    @torch.no_grad()
    def update(self, change: Change) -> None:
        scorer, log = self._scorer, change.after
        scorer.log_popularity.copy_(log_popularity(log)[: scorer.sizes.pois])
        checkins = {"users": np.diff(log.starts), "places": log.poi_counts()}
        for table in scorer.modules():
            if isinstance(table, Table) and table.of:
                table.weight[np.flatnonzero(checkins[table.of][: len(table.weight)] == 0)] = 0
