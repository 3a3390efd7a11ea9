"""Explaining a score that is a sum of parts."""

import numpy as np

from nextpoi.data.arrays import Floats, Ints
from nextpoi.models.contract import Reason


def shares_of_score(names: list[str], parts: Floats, pois: Ints) -> list[list[Reason]]:
    """`parts` is parts by places. What a part gives to all places alike ranks nothing, so each is
    measured from its mean."""
    effects = (parts[:, pois] - parts.mean(axis=1, keepdims=True)).T
    shares = effects / np.maximum(np.abs(effects).sum(axis=1, keepdims=True), 1e-300)
    return [
        [
            Reason(names[i], f"{names[i]} {share[i]:.0%}", float(effect[i]), float(share[i]))
            for i in np.argsort(-effect, kind="stable")
        ]
        for effect, share in zip(effects, shares, strict=True)
    ]


def by_popularity(pois: Ints) -> list[list[Reason]]:
    """For a query that gives a model nothing to go on."""
    return [[Reason("popularity", "ranked by popularity alone", 0.0, 1.0)] for _ in pois]
