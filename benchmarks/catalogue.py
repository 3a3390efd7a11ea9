"""A network's steps and memory on a large catalogue, beside the memory that was foreseen.

    python -m benchmarks.catalogue mcmg 100000

The log has ten check-ins for each place. Two epochs are cut to a few steps, each with validation,
and the second's steps are scaled up to a whole epoch.
"""

import argparse
from unittest.mock import patch

import nextpoi
from benchmarks.processes import memory_mb, peak_mb, reset_peak
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.protocols import LatestTenth
from nextpoi.models.registry import make_models
from nextpoi.models.training import Trainer
from nextpoi.progress import Progress

STEPS = 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pois", type=int)
    given, whole_epochs, run_epoch = parser.parse_args(), [], Trainer._run_epoch
    [model] = make_models([given.model], {"epochs": 2})
    model.validation_targets = 64
    split = LatestTenth().split(nextpoi.simulate(10 * given.pois, pois=given.pois))

    def cut_short(trainer, epoch):
        whole_epochs.append(batches := trainer.batches(epoch))
        with patch.object(trainer, "batches", lambda _: batches[:STEPS]):
            return run_epoch(trainer, epoch)

    foreseen = sum(cost.size for cost in model.costs(split.train)) / 1e6
    model.check_memory(split.train, "cpu")
    before = memory_mb("self", "VmRSS")
    reset_peak()
    with patch.object(Trainer, "_run_epoch", cut_short):
        fit = fit_on_split(model, split, Settings(device="cpu"), Progress())
    batches, step = whole_epochs[-1], fit.curve[-1].seconds / STEPS
    print(
        f"{given.model}: batches of {len(batches[0]):,}, {step:.2f} s a step, "
        f"{step * len(batches) / 60:.1f} min an epoch; the fit added {peak_mb() - before:,.0f} MB, "
        f"and {foreseen:,.0f} MB was foreseen"
    )


if __name__ == "__main__":
    main()
