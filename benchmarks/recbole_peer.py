"""Trains one RecBole model, and scores it on the validation part after each epoch.

It runs in RecBole's own environment, started by `against_recbole`, and imports nothing of nextpoi.
"""

import json
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.interaction import Interaction
from recbole.utils import get_model, get_trainer, init_seed


def validation_ndcg(model, dataset, asked, places):
    """As nextpoi does: all training places are ranked, visited ones too, and ties count against."""
    users, items = (dataset.field2token_id[field] for field in ("user_id", "item_id"))
    item = np.array([items.get(str(poi), 0) for poi in range(places)] + [0])
    history = item[asked["history"]]
    history = np.take_along_axis(history, np.argsort(history == 0, axis=1, kind="stable"), axis=1)
    columns = {
        "user_id": np.array([users[str(user)] for user in asked["user"]]),
        "item_id_list": history,
        "item_length": (history > 0).sum(axis=1).clip(1),
    }
    targets, gains = item[asked["target"]], 0.0
    model.eval()
    for first in range(0, len(targets), 2048):
        rows = slice(first, first + 2048)
        batch = Interaction({name: torch.tensor(values[rows]) for name, values in columns.items()})
        with torch.no_grad():
            scores = model.full_sort_predict(batch).view(len(batch), -1).numpy()
        own = np.take_along_axis(scores, targets[rows, None], axis=1)
        ranks = (scores[:, 1:] >= own).sum(axis=1).clip(1)
        gains += (((ranks <= 10) & (targets[rows] > 0)) / np.log2(ranks + 1)).sum()
    return gains / len(targets)


def main():
    job = json.loads(sys.argv.pop(1))
    config = Config(job["model"], "log", config_dict=job["config"])
    init_seed(0, True)
    dataset = create_dataset(config)
    batches = data_preparation(config, dataset)[0]
    model = get_model(job["model"])(config, batches._dataset)
    trainer = get_trainer(config["MODEL_TYPE"], job["model"])(config, model)
    asked, curve = dict(np.load("validation.npz")), []
    while len(curve) < job["epochs"]:
        started = perf_counter()
        trainer._train_epoch(batches, len(curve))
        seconds = perf_counter() - started
        curve.append((seconds, validation_ndcg(model, dataset, asked, job["places"])))
        if len(curve) - 1 - np.argmax([ndcg for _, ndcg in curve]) >= job["patience"]:
            break
    Path("curve.json").write_text(json.dumps(curve))


if __name__ == "__main__":
    main()
