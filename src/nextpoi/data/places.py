"""What is known about each place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoi.data.arrays import Bools, Floats, Ints, freeze
from nextpoi.data.geometry import unit_vectors
from nextpoi.data.vocabulary import Labels, Vocabulary

LABELS = ("category", "name", "region")


@dataclass(frozen=True, eq=False)
class Places:
    """One row a place; its row is its POI number. A missing position is NaN."""

    ids: Vocabulary
    lat: Floats
    lon: Floats
    category: Labels
    name: Labels
    region: Labels
    marked_public: Bools

    def __post_init__(self) -> None:
        freeze(self)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def points(self) -> Floats:
        """Positions as unit vectors, places by 3."""
        return unit_vectors(self.lat, self.lon)

    @cached_property
    def has_coordinates(self) -> bool:
        return not np.isnan(self.lat).all()

    @property
    def has_categories(self) -> bool:
        return len(self.category.vocabulary) > 0

    def take(self, pois: Ints) -> "Places":
        return Places(
            ids=self.ids.take(pois),
            lat=self.lat[pois],
            lon=self.lon[pois],
            marked_public=self.marked_public[pois],
            **{label: getattr(self, label).take(pois) for label in LABELS},
        )

    def extended(self, others: "Places") -> "Places":
        """These places, followed by those of `others` that are not among them."""
        new = others.take(np.flatnonzero(self.ids.numbers(others.ids) < 0))
        if not len(new):
            return self
        return Places(
            ids=self.ids.extended(new.ids),
            lat=np.concatenate((self.lat, new.lat)),
            lon=np.concatenate((self.lon, new.lon)),
            marked_public=np.concatenate((self.marked_public, new.marked_public)),
            **{label: getattr(self, label).extended(getattr(new, label)) for label in LABELS},
        )
