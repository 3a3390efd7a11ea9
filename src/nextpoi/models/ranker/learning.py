"""Training the two networks. This alone of the ranker needs PyTorch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi import cluster
from nextpoi.data.arrays import Ints
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries, Spans
from nextpoi.models.contract import Fit, Run
from nextpoi.models.devices import choose_device, choose_dtype, one_thread, upload
from nextpoi.models.parallel import batch_and_share
from nextpoi.models.ranker.evidence import Index
from nextpoi.models.ranker.examples import STEPS_PER_UNIT, Examples, make_examples
from nextpoi.models.ranker.network import (
    NEW,
    OWN,
    Choice,
    Judge,
    Scaling,
    read_candidates,
    read_context,
)
from nextpoi.models.ranker.options import RankerOptions
from nextpoi.models.training import Trainer
from nextpoi.progress import Progress

# This share of the queries is also asked with no history, as a new user would ask.
_WITHOUT_HISTORY = 0.02
_FEWEST_STEPS_PER_EPOCH = 100
# With fewer examples than this, the hidden layers move more slowly, and the prior counts for more.
_PLENTY = 20_000
_MUON_OVER_ADAM = 3.0
_HIDDEN_LAYERS = ("context", "first", "second")


def learn(index: Index, log: Log, options: RankerOptions, run: Run) -> tuple[Judge, Judge, Fit]:
    """The network for own places, the one for new places, and how the first was trained."""
    rng = np.random.default_rng(run.seed)
    rows = np.sort(rng.permutation(run.targets)[: options.most_queries])
    spans, targets = Queries.before(log, rows, time_given=True).spans(), log.checkins.poi[rows]
    device = choose_device(run.device)

    def train(choice: Choice, examples: Examples, run: Run) -> tuple[Judge, Fit]:
        dim = options.dim if choice is OWN else -(-options.dim // 2)
        network = _Network(choice, examples, dim, run.seed).to(device)
        fit = _Trainer(network, examples, options, run).train()
        weights = {name: w.detach().cpu().numpy() for name, w in network.weights.items()}
        return Judge(examples.scaling, examples.context_scaling, weights), fit

    with run.progress.bar("ranker, features", len(targets)) as advance:
        examples = make_examples(
            OWN, index, spans, log.places, targets, run.seed, advance, options.without
        )
    went_elsewhere = np.flatnonzero(examples.answer == examples.offsets.shape[1])
    strangers = np.sort(rng.permutation(len(rows))[: int(np.ceil(len(rows) * _WITHOUT_HISTORY))])

    def train_new() -> tuple[Judge, Fit]:
        asked = np.concatenate((went_elsewhere, strangers))
        some = spans.take(asked)
        start = np.where(np.arange(len(asked)) < len(went_elsewhere), some.start, some.end)
        some = Spans.of(*some._replace(start=start))
        found = make_examples(
            NEW, index, some, log.places, targets[asked], run.seed, lambda _: None, options.without
        )
        return train(NEW, found, replace(run, progress=Progress()))

    # Steps this small gain little from a second thread, so each network gets a core of its own.
    with one_thread(), ThreadPoolExecutor(1) as beside:
        new = beside.submit(train_new)
        if cluster.size() > 1:  # processes must exchange gradients in one order
            new.result()
        own, fit = train(OWN, examples, run)
        new_judge, new_fit = new.result()
    return own, new_judge, replace(fit, parameters=fit.parameters + new_fit.parameters)


def _powers(prior: dict[str, float], scaling: Scaling) -> Tensor:
    powers = [prior.get(feature.name, 0.0) for feature in scaling.features]
    spread = np.nan_to_num(scaling.spread, posinf=0)
    return torch.tensor(powers * spread, dtype=torch.float32)[:, None]


def _units(scaling: Scaling) -> Tensor:
    """What one stored step of each feature is worth: without a request time, and with one."""
    is_seen = np.stack((~scaling.is_timed, np.ones_like(scaling.is_timed)))
    return torch.tensor(is_seen / STEPS_PER_UNIT, dtype=torch.float32)


class _Network(nn.Module):
    """Starts at the choice's prior, with the rest as likely on average as it turned out to be."""

    def __init__(self, choice: Choice, examples: Examples, dim: int, seed: int) -> None:
        super().__init__()
        self.random = torch.Generator().manual_seed(seed)
        features, context = len(choice.features), examples.context.shape[1]
        direct = _powers(choice.prior, examples.scaling)
        rest_direct = _powers(choice.rest_prior, examples.context_scaling)
        self.weights = nn.ParameterDict(
            {
                "context": self._uniform(context, dim),
                "first": self._uniform(features, dim),
                "second": self._uniform(dim, dim),
                "shift": self._uniform(dim, dim, 0.3),
                "last": self._uniform(dim, 1, 0.1),
                "rest": self._uniform(dim, 1, 0.1),
                "direct": direct,
                "rest_direct": rest_direct,
                "rest_bias": _even_odds(examples, direct, rest_direct),
                **{f"{layer}_bias": torch.zeros(dim) for layer in _HIDDEN_LAYERS},
            }
        )

    def _uniform(self, rows: int, columns: int, gain: float = 1.0) -> Tensor:
        return torch.empty(rows, columns).uniform_(-1, 1, generator=self.random) * gain * rows**-0.5


def _even_odds(examples: Examples, direct: Tensor, rest_direct: Tensor) -> Tensor:
    some = slice(None, None, 1 + len(examples.answer) // 1024)
    inputs, context, offsets = (torch.from_numpy(array[some]) for array in examples[:3])
    inside = ((inputs / STEPS_PER_UNIT @ direct)[..., 0] + offsets).logsumexp(dim=1)
    margins = (inside - (context / STEPS_PER_UNIT @ rest_direct)[:, 0]).nan_to_num(neginf=torch.nan)
    outside = int((examples.answer == offsets.shape[1]).sum())
    odds = (outside + 1) / (len(examples.answer) - outside + 1)
    return (margins.nanmedian().nan_to_num() + np.log(odds)).view(1)


class _Trainer(Trainer):
    """Muon for the hidden layers and AdamW for the rest, at rates that rise and then fall to 0."""

    def __init__(
        self,
        network: _Network,
        examples: Examples,
        options: RankerOptions,
        run: Run,
    ) -> None:
        count, device = len(examples.answer), network.weights["first"].device
        size = min(options.batch_size, -(-count // _FEWEST_STEPS_PER_EPOCH))
        self.weights, self.dtype = network.weights, choose_dtype(options.precision, device)
        self.random = network.random
        self.arrays = [torch.from_numpy(array).to(device) for array in examples[:4]]
        self.units = [_units(s).to(device) for s in (examples.scaling, examples.context_scaling)]
        options = options.model_copy(update={"batch_size": size})
        run = replace(run, targets=np.arange(count))
        super().__init__("ranker", network, self._loss, options, run)

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        rate, decay, w = self.options.learning_rate, self.options.weight_decay, self.weights
        plenty = min(1.0, len(self.run.targets) / _PLENTY) ** 0.5
        muon_rate = rate * _MUON_OVER_ADAM * plenty
        free = [name for name in w if name.endswith(("direct", "bias"))]
        groups: list[dict[str, Any]] = [
            {"params": [w[name] for name in ("shift", "last", "rest")]},
            {"params": [w[name] for name in free], "weight_decay": 0.0},
        ]
        return [
            torch.optim.Muon(
                [w[name] for name in _HIDDEN_LAYERS], muon_rate, decay / _MUON_OVER_ADAM, 0.9
            ),
            torch.optim.AdamW(groups, rate * plenty, (0.9, 0.99), weight_decay=decay, fused=True),
        ]

    def rate_at(self, done: float) -> float:
        return min(done / 0.05, (1 - done) / 0.95)

    def _loss(self, batch: Ints) -> Tensor:
        device = self.arrays[0].device
        rows = upload(batch, device)
        inputs, context, offsets, answer = (array.index_select(0, rows) for array in self.arrays)
        # Half of the queries are asked without their time, so one network serves both kinds.
        whole, own = batch_and_share(len(batch))
        timed = upload(torch.randint(2, (whole,), generator=self.random)[own], device)
        per_step, context_per_step = (units[timed].to(self.dtype) for units in self.units)
        w = {name: weight.to(self.dtype) for name, weight in self.weights.items()}
        shift, rest = read_context(w, context.to(self.dtype).mul_(context_per_step), F.silu)
        inputs = inputs.to(self.dtype).mul_(per_step[:, None])
        inside = read_candidates(w, inputs, shift[:, None], F.silu)
        return F.cross_entropy(torch.cat((inside + offsets, rest[:, None]), dim=1), answer)
