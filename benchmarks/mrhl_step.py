"""Seconds for one MRHL training step: literal, fast in float32 and fast in bfloat16.

    python -m benchmarks.mrhl_step LOG

All three start from the same weights and take the same batches through the same optimizer. They
take turns in rounds, so that a slow spell of the machine falls on each. A step includes making
the batch.
"""

import argparse
from collections import Counter
from statistics import median
from time import perf_counter
from unittest.mock import patch

import torch

import nextpoi
from benchmarks.literal_mrhl import LiteralMRHL
from nextpoi.evaluation.protocols import PerUser
from nextpoi.models.layers.softmax import _SoftmaxLoss
from nextpoi.models.mrhl.convolution import _Convolve
from nextpoi.models.training import Trainer


def make_trainers(log, run):
    """Keyed by name. The literal one is the package's loop around the oracle's loss."""
    trainers = {}
    for precision in ("float32", "bfloat16"):
        torch.manual_seed(run.seed)
        model = nextpoi.MRHL(precision=precision)
        trainers[precision] = model.trainer(model.build(log), log, run)
    literal = LiteralMRHL(log, model.options)
    literal.load_state_dict(trainers["float32"].network.state_dict())

    def loss(batch):
        return literal.loss(log, run.targets[batch])

    return {"literal": Trainer("literal", literal, loss, model.options, run), **trainers}


def profile(trainer, batches):
    """Milliseconds a step in each large part. PyTorch's profiler would distort them."""
    seconds = Counter()

    def timed(owner, name, part):
        original = getattr(owner, name)

        def wrapper(*args):
            started = perf_counter()
            result = original(*args)
            seconds[part(*args)] += perf_counter() - started
            return result

        return patch.object(owner, name, staticmethod(wrapper))

    with (
        timed(_Convolve, "forward", lambda *_: "convolution"),
        timed(_Convolve, "backward", lambda *_: "convolution"),
        timed(_SoftmaxLoss, "forward", lambda _, q, *__: "scoring" if q.ndim == 2 else "contrasts"),
    ):
        started = perf_counter()
        for batch in batches:
            trainer.step(batch)
        seconds["the rest"] = perf_counter() - started - seconds.total()
    return ", ".join(f"{part} {total / len(batches) * 1e3:.1f}" for part, total in seconds.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=15, help="in each round")
    arguments = parser.parse_args()

    split = PerUser().split(nextpoi.read(arguments.log))
    trainers = make_trainers(split.train, nextpoi.Run(split.train_targets, device="cpu"))
    seconds = {name: [] for name in trainers}
    losses = {}
    for round_number in range(arguments.rounds + 1):
        batches = trainers["literal"].batches(round_number)[: arguments.steps]
        for name, trainer in trainers.items():
            started = perf_counter()
            for batch in batches:
                losses[name] = float(trainer.step(batch))
            if round_number:  # the first round compiles and warms up
                seconds[name].append((perf_counter() - started) / len(batches))

    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads")
    print(f"{'':10}{'ms/step':>9}{'ratio':>8}{'by round':>15}{'last loss':>12}")
    for name, times in seconds.items():
        ratios = [slow / fast for slow, fast in zip(seconds["literal"], times, strict=True)]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        speed = f"{median(times) * 1e3:9.1f}{median(ratios):8.1f}{spread:>15}"
        print(f"{name:10}{speed}{losses[name]:12.4f}")
    for name in ("float32", "bfloat16"):
        print(f"{name}, ms/step: {profile(trainers[name], batches)}")


if __name__ == "__main__":
    main()
