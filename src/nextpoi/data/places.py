"""What is known about each place."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints, freeze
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

    def blanked(self, gone: Bools) -> "Places":
        """Nothing is left of these places but their numbers."""
        return Places(
            ids=self.ids.blanked(np.flatnonzero(gone).tolist()),
            lat=np.where(gone, np.nan, self.lat),
            lon=np.where(gone, np.nan, self.lon),
            marked_public=self.marked_public & ~gone,
            **{label: getattr(self, label).blanked(gone) for label in LABELS},
        )

    def completed(self, others: "Places", overrides: Callable[[str], bool]) -> "Places":
        """These places, with what they lack taken from `others`.

        So is a category that passes `overrides`, unless the place's own does.
        """
        numbers = self.ids.numbers(others.ids)
        others, rows = others.take(np.flatnonzero(numbers != UNKNOWN)), numbers[numbers != UNKNOWN]
        lat, lon, public = self.lat.copy(), self.lon.copy(), self.marked_public.copy()
        lacks = np.isnan(lat[rows])
        lat[rows[lacks]], lon[rows[lacks]] = others.lat[lacks], others.lon[lacks]
        public[rows] |= others.marked_public
        labels = {}
        for label in LABELS:
            own, theirs = getattr(self, label), getattr(others, label)
            lacks = own.codes[rows] == UNKNOWN
            if label == "category":
                lacks |= theirs.matches(overrides) & ~own.matches(overrides)[rows]
            labels[label] = own.replaced(rows[lacks], theirs.take(np.flatnonzero(lacks)))
        return Places(ids=self.ids, lat=lat, lon=lon, marked_public=public, **labels)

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
