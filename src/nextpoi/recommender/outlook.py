"""The likely next categories and regions, for a model that predicts them."""

from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Bools
from nextpoi.data.queries import Queries
from nextpoi.data.regions import shown_positions
from nextpoi.errors import OptionError
from nextpoi.models.contract import Model, Side, SideScores


@dataclass(frozen=True)
class LikelyCategory:
    category: str
    probability: float


@dataclass(frozen=True)
class LikelyRegion:
    """The position is the middle of the region's public places."""

    region: str
    probability: float
    lat: float | None
    lon: float | None


def outlook(
    model: Model, query: Queries, public: Bools, *, category: bool, region: bool
) -> tuple[list[LikelyCategory], list[LikelyRegion]]:
    """Whichever are asked for, from one pass of the model."""
    if category:
        _require(model, "category", "categories")
    if region:
        _require(model, "region", "coordinates")
    scores, categories, regions = model.score_sides(query), [], []
    if category:
        best = _likeliest(scores["category"], query, public)
        categories = [LikelyCategory(name, chance) for _, name, chance in best]
    if region:
        of_place, best = scores["region"].of_place, _likeliest(scores["region"], query, public)
        positions = shown_positions(query.places, of_place, public, of_place.max() + 1)
        regions = [LikelyRegion(name, chance, *positions[n]) for n, name, chance in best]
    return categories, regions


def _require(model: Model, side: Side, needed: str) -> None:
    if side not in model.sides:
        raise OptionError(
            f"This {model.name} model does not predict the next {side}. Train --model mcmg, with "
            f"its {side} channel on, on a log that has {needed}."
        )


def _likeliest(scores: SideScores, query: Queries, public: Bools) -> list[tuple[int, str, float]]:
    [chances], of_place, names = scores
    order = np.argsort(-chances, kind="stable")
    # The name of one that holds only other people's private places could give those away.
    shown = of_place[np.append(np.flatnonzero(public), query.history(0).poi)]
    best = order[np.isin(order, shown)][: query.k].tolist()
    return [(number, names[number], float(chances[number])) for number in best]
