"""Four baselines against RecBole's, at equal sizes, batch and learning rate.

RecBole needs an environment of its own:

    python -m venv peer
    peer/bin/pip install torch "numpy<2" "scipy<1.13" "pandas<2.3" colorlog colorama tqdm pyyaml \
        scikit-learn tensorboard thop tabulate texttable psutil
    peer/bin/pip install --no-deps recbole==1.2.1
    python -m benchmarks.against_recbole LOG peer/bin/python
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import nextpoi
from nextpoi.data.log import Part
from nextpoi.evaluation.fitting import Settings, fit_on_split
from nextpoi.evaluation.protocols import PerUser
from nextpoi.models.registry import make_models
from nextpoi.progress import Progress

DIM, HISTORY, BATCH, RATE, PATIENCE, EPOCHS = 64, 20, 2048, 1e-2, 3, 100
# RecBole's BPR has no penalty on the embeddings, and its LightGCN next to none.
PAIRS = {"negatives": 1, "sampler": "unvisited", "l2": 0}
WHOLE_SOFTMAX = {"train_neg_sample_args": None, "loss_type": "CE", "hidden_size": DIM}
# Ours and its options; RecBole's and its own. Both take the same loss and the same dropout.
MODELS = {
    "bpr-mf": (PAIRS, "BPR", {}),
    "lightgcn": (PAIRS | {"layers": 3}, "LightGCN", {"n_layers": 3}),
    "gru": ({"hidden": DIM, "window": HISTORY, "dropout": 0.3}, "GRU4Rec", WHOLE_SOFTMAX),
    "sasrec": (
        {"window": HISTORY, "dropout": 0.5},
        "SASRec",
        WHOLE_SOFTMAX | {"n_heads": 1, "inner_size": DIM, "hidden_act": "relu"},
    ),
}
SHARED = {
    "data_path": ".",
    "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
    "eval_args": {"split": {"RS": [1.0, 0.0, 0.0]}, "order": "TO", "group_by": "user"},
    "embedding_size": DIM,
    "MAX_ITEM_LIST_LENGTH": HISTORY,
    "train_batch_size": BATCH,
    "learning_rate": RATE,
    "use_gpu": False,
}


def export(split, folder):
    train, rows = split.train, split.targets(Part.VALIDATION)
    (folder / "log").mkdir()
    columns = {
        "user_id:token": train.user,
        "item_id:token": train.checkins.poi,
        "timestamp:float": train.position,
    }
    pl.DataFrame(columns).write_csv(folder / "log" / "log.inter", separator="\t")
    steps, poi = np.arange(-HISTORY, 0), split.log.checkins.poi
    history = np.where(split.log.position[rows, None] + steps >= 0, poi[rows[:, None] + steps], -1)
    np.savez(
        folder / "validation.npz", user=split.log.user[rows], history=history, target=poi[rows]
    )


def theirs(python, folder, name, places):
    _, model, config = MODELS[name]
    job = {
        "model": model,
        "config": SHARED | config,
        "places": places,
        "patience": PATIENCE,
        "epochs": EPOCHS,
    }
    command = [python, "-W", "ignore", Path(__file__).with_name("recbole_peer.py"), json.dumps(job)]
    subprocess.run(command, cwd=folder, check=True)
    return np.array(json.loads((folder / "curve.json").read_text()))


def ours(split, name, **changes):
    shared = {
        "dim": DIM,
        "batch_size": BATCH,
        "learning_rate": RATE,
        "patience": PATIENCE,
        "epochs": EPOCHS,
    }
    [model] = make_models([name], shared | MODELS[name][0] | changes)
    fit = fit_on_split(model, split, Settings(device="cpu"), Progress())
    return np.array([(epoch.seconds, epoch.validation_ndcg) for epoch in fit.curve])


def seconds_to(curve, ndcg):
    """Of training alone, until the end of the first epoch that scores so well."""
    return next(
        (s for s, own in zip(curve[:, 0].cumsum(), curve[:, 1], strict=True) if own >= ndcg), np.inf
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("python", type=lambda path: Path(path).absolute())
    parser.add_argument("--models", nargs="+", default=[*MODELS])
    given = parser.parse_args()
    split = PerUser().split(nextpoi.read(given.log))
    print("model     best NDCG@10: theirs, ours | s to theirs: theirs, ours, ratio | s an epoch")
    with tempfile.TemporaryDirectory() as folder:
        export(split, Path(folder))
        for name in given.models:
            ours(split, name, epochs=1)  # compiles the kernels
            curves = (
                theirs(given.python, Path(folder), name, len(split.log.places)),
                ours(split, name),
            )
            best = [curve[:, 1].max() for curve in curves]
            slow, fast = (seconds_to(curve, best[0]) for curve in curves)
            epochs = " ".join(f"{np.median(curve[:, 0]):.2f}" for curve in curves)
            times = f"{slow:.1f} {fast:.1f} {slow / fast:.1f}"
            print(f"{name:10}{best[0]:.4f} {best[1]:.4f} | {times} | {epochs}", flush=True)


if __name__ == "__main__":
    main()
