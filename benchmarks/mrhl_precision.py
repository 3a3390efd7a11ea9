"""Final test scores of MRHL trained three ways: literal, fast in float32 and fast in bfloat16.

    python -m benchmarks.mrhl_precision LOG

All three start from the same weights, take the same batches and stop early on validation.
"""

import argparse

import nextpoi
from benchmarks.literal_mrhl import LiteralMRHL


class TrainedLiterally(nextpoi.MRHL):
    """The oracle computes the loss and gradients, on the network's own parameters."""

    name = "literal"

    def trainer(self, network, log, run):
        literal = LiteralMRHL(log, self.options)
        literal.load_state_dict(network.state_dict(keep_vars=True), assign=True)
        trainer = super().trainer(network, log, run)
        trainer.loss = lambda batch: literal.loss(log, run.targets[batch])
        return trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    arguments = parser.parse_args()

    models = {
        "literal": TrainedLiterally(),
        "float32": nextpoi.MRHL(precision="float32"),
        "bfloat16": nextpoi.MRHL(precision="bfloat16"),
    }
    evaluation = nextpoi.evaluate(arguments.log, models.values(), protocol="per-user", device="cpu")
    print(f"{evaluation.title}\n{'':10}{'R@10':>8}{'MRR':>8}{'epochs':>8}{'seconds':>9}")
    for name, result in zip(models, evaluation.results, strict=True):
        scores = f"{result.metrics['recall@10']:8.4f}{result.metrics['mrr']:8.4f}"
        print(f"{name:10}{scores}{result.epochs:8}{result.train_seconds:9.1f}")


if __name__ == "__main__":
    main()
