"""A trainer's whole state between two epochs, as JSON and arrays."""

from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from nextpoi.models.contract import Fit
from nextpoi.shelf import Kept

if TYPE_CHECKING:
    from nextpoi.models.training import Trainer


def state_of(trainer: "Trainer") -> Kept:
    device, rng = trainer.device, getattr(trainer.network, "rng", None)
    groups: dict[str, dict[Any, Tensor]] = {
        "weights": trainer.network.state_dict(),
        "best": trainer.best_weights,
        "average": dict(enumerate(trainer.average)),
        "random": {"cpu": torch.get_rng_state()},
    }
    if device.type == "cuda":
        groups["random"]["cuda"] = torch.cuda.get_rng_state(device)
    for number, optimizer in enumerate(trainer.optimizers):
        groups |= {
            f"optimizer {number} {p}": own for p, own in optimizer.state_dict()["state"].items()
        }
    facts = {
        "fit": asdict(trainer.fit),
        "steps": trainer.steps,
        "rng": rng and rng.bit_generator.state,
    }
    return facts, {
        f"{group}:{key}": x.cpu().numpy() for group, own in groups.items() for key, x in own.items()
    }


def resume(trainer: "Trainer", kept: Kept) -> None:
    facts, groups = kept[0], defaultdict[str, dict[str, Tensor]](dict)
    for name, array in kept[1].items():
        group, _, key = name.partition(":")
        groups[group][key] = torch.tensor(array)
    trainer.network.load_state_dict(groups["weights"])
    trainer.best_weights, trainer.fit, trainer.steps = (
        groups["best"],
        Fit.of(facts["fit"]),
        facts["steps"],
    )
    for number, average in enumerate(trainer.average):
        average.copy_(groups["average"][str(number)])
    for number, optimizer in enumerate(trainer.optimizers):
        state = {
            int(g.split()[2]): own
            for g, own in groups.items()
            if g.startswith(f"optimizer {number} ")
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    torch.set_rng_state(groups["random"]["cpu"])
    if "cuda" in groups["random"]:
        torch.cuda.set_rng_state(groups["random"]["cuda"], trainer.device)
    if facts["rng"]:
        trainer.network.rng.bit_generator.state = facts["rng"]  # type: ignore[union-attr]
