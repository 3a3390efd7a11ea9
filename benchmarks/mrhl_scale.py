"""An MRHL epoch on a simulated log of the paper's Gowalla size, against the literal version.

    python -m benchmarks.mrhl_scale --device cuda
    python -m benchmarks.mrhl_scale --device cpu --steps 100 --literal-steps 3

An epoch that is cut short is scaled up from its steps. Memory is PyTorch's reserved peak on a GPU,
and the whole process's on a CPU.
"""

import argparse
from time import perf_counter

import numpy as np
import torch

import nextpoi
from benchmarks.literal_mrhl import LiteralMRHL
from benchmarks.processes import peak_mb, reset_peak
from nextpoi.models.training import Trainer

CHECKINS, USERS, POIS = 1_450_159, 22_810, 24_038


def time_epoch(name, trainer, steps):
    on_gpu, batches = trainer.device.type == "cuda", trainer.batches(1)
    float(trainer.step(batches[0]))  # compiles and warms up
    started, taken = perf_counter(), batches[:steps]
    float(sum(map(trainer.step, taken)))  # waits for a GPU
    seconds = (perf_counter() - started) * len(batches) / len(taken)
    peak = torch.cuda.max_memory_reserved() / 1e6 if on_gpu else peak_mb()
    print(
        f"{name}: {seconds:,.1f} s, from {len(taken):,} of {len(batches):,} steps; {peak:,.0f} MB"
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, help="by default, the whole epoch")
    parser.add_argument("--literal-steps", type=int, default=20)
    given, model = parser.parse_args(), nextpoi.MRHL(temperature=0.1)
    log = nextpoi.simulate(CHECKINS, USERS, POIS)
    run = nextpoi.Run(np.flatnonzero(log.position > 0), device=given.device)
    fast = time_epoch("fast", model.trainer(network := model.build(log), log, run), given.steps)
    print(", ".join(f"{v.nnz:,} {name} entries" for name, v in network.graphs.views.items()))

    literal = LiteralMRHL(log, model.options)
    literal.load_state_dict(network.state_dict())
    del network
    reset_peak()
    if given.device != "cpu":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()

    def loss(batch):
        return literal.loss(log, run.targets[batch])

    trainer = Trainer("literal", literal.placed_on(given.device), loss, model.options, run)
    print(f"{time_epoch('literal', trainer, given.literal_steps) / fast:.1f} times faster")


if __name__ == "__main__":
    main()
