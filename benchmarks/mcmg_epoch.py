"""Seconds for one MCMG epoch: literal, fast in float32 and fast in bfloat16.

    python -m benchmarks.mcmg_epoch LOG [LOG ...]

All three start from the same weights and take the same batches of the `daily` protocol through the
same optimizer, in turns. Before that, their scores and gradients are compared with dropout off.
"""

import argparse
from statistics import median

import numpy as np
import torch

import nextpoi
from benchmarks.literal_mcmg import LiteralMCMG
from nextpoi.data.queries import Queries
from nextpoi.evaluation.protocols import Daily
from nextpoi.models.training import Trainer


def pair(log, options, scale=1):
    """The fast network and the literal one, with equal weights."""
    torch.manual_seed(0)
    fast = nextpoi.MCMG(**options).build(log)
    torch.nn.init.normal_(
        fast.channels.weight_logits, std=fast.channels.weight_logits.requires_grad
    )
    for parameter in fast.parameters():
        parameter.data *= scale
    literal = LiteralMCMG(log, fast.options, fast.regions)
    literal.load_state_dict(fast.state_dict())
    return fast, literal


def differences(log, rows, options, dtype=torch.float32, device="cpu"):
    """Of the loss, the scores and each gradient, relative to the literal one's largest entry."""
    # At the starting scale attention is so even that a later block's gradient is rounding noise.
    fast, literal = pair(log, options | {"dropout": 0, "graph_dropout": 0}, scale=2.5)
    queries = Queries.before(log, rows)
    loss = fast.to(device).loss(queries, log.checkins.poi[rows], dtype)
    expected_loss = literal.loss(rows)
    loss.backward()
    expected_loss.backward()
    pairs = {
        "loss": (loss, expected_loss),
        "scores": (fast.scorer()(queries), literal(rows)["poi"]),
    }
    for name, parameter in literal.named_parameters():
        if parameter.grad is not None and parameter.grad.any():
            pairs[name] = fast.get_parameter(name).grad, parameter.grad
    with torch.no_grad():
        return {k: float((a.cpu() - b).abs().max() / b.abs().max()) for k, (a, b) in pairs.items()}


def make_trainers(log, run):
    trainers = {}
    for precision in ("float32", "bfloat16"):
        fast, literal = pair(log, {})
        trainers[precision] = nextpoi.MCMG(precision=precision).trainer(fast, log, run)

    def loss(batch):
        return literal.loss(run.targets[batch])

    return {
        "literal": Trainer("literal", literal.to(run.device), loss, fast.options, run)
    } | trainers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    for path in arguments.logs:
        split = Daily().split(nextpoi.read(path))
        log, targets = split.train, split.train_targets
        rows = np.random.default_rng(0).choice(targets, 512)
        gaps = differences(log, rows, {}, device=arguments.device)
        loss, scores = gaps.pop("loss"), gaps.pop("scores")
        print(f"{path}: {len(targets):,} targets, {len(log.places):,} places")
        print(
            f"Differences: loss {loss:.0e}, scores {scores:.0e}, gradients {max(gaps.values()):.0e}"
        )
        trainers = make_trainers(log, nextpoi.Run(targets, device=arguments.device, epochs=1))
        for trainer in trainers.values():
            trainer.step(np.arange(512))  # compiles and warms up
        for epoch in range(1, arguments.rounds + 1):
            for trainer in trainers.values():
                trainer.epochs = epoch
                trainer.train(None)
        seconds = {name: [e.seconds for e in t.fit.curve] for name, t in trainers.items()}
        print(f"{'':10}{'s/epoch':>9}{'ratio':>8}{'last loss':>12}")
        for name, times in seconds.items():
            ratio = median(np.divide(seconds["literal"], times))
            print(
                f"{name:10}{median(times):9.3f}{ratio:8.1f}{trainers[name].fit.curve[-1].loss:12.3f}"
            )


if __name__ == "__main__":
    main()
