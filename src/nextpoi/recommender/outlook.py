"""The likely next categories and regions, for a model that predicts them."""

from dataclasses import dataclass

import numpy as np

from nextpoi.data.arrays import Bools, Ints
from nextpoi.data.queries import Queries
from nextpoi.data.regions import shown_positions
from nextpoi.errors import OptionError
from nextpoi.models.contract import Model, Side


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


def likely_categories(model: Model, query: Queries, public: Bools) -> list[LikelyCategory]:
    _, best = _likeliest(model, query, public, "category")
    return [LikelyCategory(name, chance) for _, name, chance in best]


def likely_regions(model: Model, query: Queries, public: Bools) -> list[LikelyRegion]:
    of_place, best = _likeliest(model, query, public, "region")
    positions = shown_positions(query.places, of_place, public, of_place.max() + 1)
    return [LikelyRegion(name, chance, *positions[number]) for number, name, chance in best]


def _likeliest(
    model: Model, query: Queries, public: Bools, side: Side
) -> tuple[Ints, list[tuple[int, str, float]]]:
    if side not in model.sides:
        needed = {"category": "categories", "region": "coordinates"}[side]
        raise OptionError(
            f"This {model.name} model does not predict the next {side}. Train --model mcmg, with "
            f"its {side} channel on, on a log that has {needed}."
        )
    [chances], of_place, names = model.score_sides(query)[side]
    order = np.argsort(-chances, kind="stable")
    # The name of one that holds only other people's private places could give those away.
    shown = of_place[np.append(np.flatnonzero(public), query.history(0).poi)]
    best = order[np.isin(order, shown)][: query.k].tolist()
    return of_place, [(number, names[number], float(chances[number])) for number in best]
