"""The one training loop: shuffled batches, early stopping, and a guard against NaN."""

import math
from collections.abc import Callable
from time import perf_counter

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextpoi.data.arrays import Ints
from nextpoi.errors import ModelError
from nextpoi.models.contract import Epoch, Fit, Run
from nextpoi.models.devices import Precision
from nextpoi.options import Options

# Reading the loss makes a GPU wait, so it is not done at every step.
_STEPS_BETWEEN_CHECKS = 50


class TrainingOptions(Options):
    epochs: int = Field(default=50, ge=1)
    """The most passes over the training check-ins."""
    patience: int = Field(default=3, ge=0)
    """Stop after this many epochs without a better validation NDCG@10; 0 runs them all."""
    batch_size: int = Field(default=1024, ge=1)
    """Check-ins to predict in one step."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """Adam's step size."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Adam's L2 penalty."""
    precision: Precision = "auto"
    """Of training: float32, bfloat16, or auto for bfloat16 where the processor has it."""


class Trainer:
    """Trains `network` to lower `loss`, a function of a batch of sample numbers.

    An epoch's batches follow from the seed and its number alone, so the whole state is the
    network, the optimizer, the best weights and `fit`.
    """

    def __init__(
        self,
        name: str,
        network: nn.Module,
        loss: Callable[[Ints], Tensor],
        options: TrainingOptions,
        run: Run,
    ) -> None:
        self.name, self.network, self.loss = name, network, loss
        self.options, self.run = options, run
        self.optimizer = torch.optim.Adam(
            network.parameters(),
            lr=options.learning_rate,
            weight_decay=options.weight_decay,
            fused=True,
        )
        self.fit = Fit()
        self.best_weights: dict[str, Tensor] = {}

    def batches(self, epoch: int) -> list[Ints]:
        order = np.random.default_rng([self.run.seed, epoch]).permutation(len(self.run.targets))
        size = self.options.batch_size
        return [order[first : first + size] for first in range(0, len(order), size)]

    def step(self, batch: Ints) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(batch)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def train(self, validate: Callable[[], float] | None) -> Fit:
        """Run until the epochs or the patience end, and leave the best weights in the network."""
        best = -math.inf
        for epoch in range(1, (self.run.epochs or self.options.epochs) + 1):
            started = perf_counter()
            loss = self._run_epoch(epoch)
            seconds = perf_counter() - started
            ndcg = validate() if validate else None
            self.fit.curve.append(Epoch(loss, ndcg, seconds))
            shown = "" if ndcg is None else f", validation NDCG@10 {ndcg:.4f}"
            self.run.progress.say(
                f"{self.name}, epoch {epoch}: loss {loss:.3f}{shown} ({seconds:.1f} s)"
            )
            if ndcg is None:
                self.fit.epochs = epoch
            elif ndcg > best:
                best, self.fit.epochs = ndcg, epoch
                self.best_weights = {k: v.clone() for k, v in self.network.state_dict().items()}
            elif epoch - self.fit.epochs >= self.options.patience:
                break
        if self.best_weights:
            self.network.load_state_dict(self.best_weights)
        return self.fit

    def _run_epoch(self, epoch: int) -> float:
        self.network.train()
        batches = self.batches(epoch)
        total: Tensor | float = 0.0
        with self.run.progress.bar(f"{self.name}, epoch {epoch}", len(batches)) as advance:
            for done, batch in enumerate(batches):
                total = total + self.step(batch) * len(batch)
                if done % _STEPS_BETWEEN_CHECKS == 0:
                    self._check_finite(epoch, total)
                advance(1)
        self._check_finite(epoch, total, *self.network.parameters())
        return float(total) / len(self.run.targets)

    def _check_finite(self, epoch: int, *values: Tensor | float) -> None:
        if not all(torch.as_tensor(value).isfinite().all() for value in values):
            raise ModelError(
                f"{self.name} diverged in epoch {epoch}: its loss or weights became NaN or "
                f"infinite. Try a learning_rate below {self.options.learning_rate:g}, such as "
                f"--set learning_rate={min(1e-3, self.options.learning_rate / 10):g}, "
                "and the defaults for other options."
            )
