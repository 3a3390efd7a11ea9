"""The one training loop: shuffled batches, early stopping, and a guard against NaN."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi import cluster
from nextpoi.data.arrays import Ints, cut
from nextpoi.errors import ModelError
from nextpoi.models import checkpoints, parallel
from nextpoi.models.contract import Epoch, Fit, Run
from nextpoi.models.training_options import StepOptions
from nextpoi.shelf import Slot

# Reading the loss makes a GPU wait, so it is not done at every step.
_STEPS_BETWEEN_CHECKS = 50


class Trainer:
    """Trains `network` to lower `loss`, a function of a batch of sample numbers.

    An epoch's batches follow from the seed and its number alone, so the whole state is the
    network, the optimizers, the average, the best weights and `fit`, besides the random
    numbers. In a cluster it shares each batch out, unless it `works_alone`.
    """

    works_alone = False

    def __init__(
        self,
        name: str,
        network: nn.Module,
        loss: Callable[[Ints], Tensor],
        options: StepOptions,
        run: Run,
    ) -> None:
        self.name, self.network, self.loss = name, network, loss
        self.options, self.run = options, run
        self.optimizers = self.make_optimizers()
        self._full_rates = [group["lr"] for group in self._groups()]
        self.epochs = run.epochs or options.epochs
        self.fit, self.steps = Fit(parameters=sum(p.numel() for p in network.parameters())), 0
        self._weights = [parameter.data for parameter in network.parameters()]
        self.average = [w.clone() for w in self._weights] if options.averaged_epochs else []
        self.best_weights: dict[str, Tensor] = {}

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        rate, decay = self.options.learning_rate, self.options.weight_decay
        return [torch.optim.Adam(self.network.parameters(), rate, weight_decay=decay, fused=True)]

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    @property
    def device(self) -> torch.device:
        return self._weights[0].device

    def rate_at(self, done: float) -> float:
        """The share of the full learning rate to use once this share of the steps is done."""
        return 1.0

    def batches(self, epoch: int) -> list[Ints]:
        order = np.random.default_rng([self.run.seed, epoch]).permutation(len(self.run.targets))
        return cut(order, self.options.batch_size)

    def step(self, batch: Ints) -> Tensor:
        self.network.zero_grad()
        if self.works_alone or cluster.size() == 1:
            (loss := self.loss(batch)).backward()
        else:
            with parallel.sharing(len(batch)) as own:
                rows = len(batch[own])
                share = rows / len(batch) if rows < len(batch) else 1 / cluster.size()
                loss = self.loss(batch[own]) * share
            loss.backward()
            loss = parallel.sum_gradients(self.network, loss.detach())
        for optimizer in self.optimizers:
            optimizer.step()
        self.steps += 1
        if self.average:
            per_epoch = max(1, len(self.run.targets) / self.options.batch_size)
            # A young average is shorter, so that it soon forgets the random start.
            share = 1 / max(1, min(self.options.averaged_epochs * per_epoch, self.steps / 4))
            torch._foreach_lerp_(self.average, self._weights, share)
        return loss.detach()

    def _swap_with_average(self) -> None:
        for average, weight in zip(self.average, self._weights, strict=False):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)

    def train(
        self,
        validate: Callable[[], float] | None = None,
        patience: int = 0,
        checkpoint: Slot | None = None,
    ) -> Fit:
        """Run until the epochs or the patience end, and leave the best weights in the network."""
        if checkpoint and (kept := checkpoint.read()):
            checkpoints.resume(self, kept)
            self.run.progress.say(f"{self.name}: going on after epoch {len(self.fit.curve)}")
        best = max((e.validation_ndcg or 0.0 for e in self.fit.curve), default=-math.inf)
        for epoch in range(len(self.fit.curve) + 1, self.epochs + 1):
            if epoch - 1 - self.fit.epochs >= max(1, patience):
                break
            started = perf_counter()
            loss = self._run_epoch(epoch)
            seconds = perf_counter() - started
            self._swap_with_average()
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
            self._swap_with_average()
            if checkpoint and checkpoint.is_due():
                checkpoint.write(checkpoints.state_of(self))
        self._swap_with_average()
        if self.best_weights:
            self.network.load_state_dict(self.best_weights)
        return self.fit

    def _run_epoch(self, epoch: int) -> float:
        self.network.train()
        batches = self.batches(epoch)
        total: Tensor | float = 0.0
        with self.run.progress.bar(f"{self.name}, epoch {epoch}", len(batches)) as advance:
            for done, batch in enumerate(batches):
                share = self.rate_at((epoch - 1 + (done + 0.5) / len(batches)) / self.epochs)
                for group, rate in zip(self._groups(), self._full_rates, strict=True):
                    group["lr"] = rate * share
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
