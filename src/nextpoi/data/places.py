"""What is known about each place."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isnan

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

    @classmethod
    def bare(cls, ids: Vocabulary) -> "Places":
        """Of which nothing is known but the ids."""
        nowhere, missing = np.full(len(ids), np.nan), Labels.missing(len(ids))
        return cls(ids, nowhere, nowhere, missing, missing, missing, np.zeros(len(ids), bool))

    def position(self, poi: int) -> tuple[float, float] | tuple[None, None]:
        lat = self.lat.item(poi)
        return (None, None) if isnan(lat) else (lat, self.lon.item(poi))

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

    def revised(self, others: "Places", is_home: Callable[[str], bool], insist: bool) -> "Places":
        """These places, taking from `others` what they lack or, to `insist`, all that it has.

        Either way a home stays a home, and a place that `others` calls one becomes one.
        """
        numbers = self.ids.numbers(others.ids)
        others, rows = others.take(np.flatnonzero(numbers != UNKNOWN)), numbers[numbers != UNKNOWN]
        lat, lon, public = self.lat.copy(), self.lon.copy(), self.marked_public.copy()
        taken = ~np.isnan(others.lat) & (insist | np.isnan(lat[rows]))
        lat[rows[taken]], lon[rows[taken]] = others.lat[taken], others.lon[taken]
        public[rows] = others.marked_public | (public[rows] & (not insist))
        labels = {}
        for label in LABELS:
            own, theirs = getattr(self, label), getattr(others, label)
            taken = (theirs.codes != UNKNOWN) & (insist | (own.codes[rows] == UNKNOWN))
            if label == "category":
                taken = (taken | theirs.matches(is_home)) & ~own.matches(is_home)[rows]
            labels[label] = own.replaced(rows[taken], theirs.take(np.flatnonzero(taken)))
        return Places(ids=self.ids, lat=lat, lon=lon, marked_public=public, **labels)

    def extended(self, others: "Places") -> "Places":
        """These places, followed by those of `others` that are not among them."""
        new = others.take(np.flatnonzero(self.ids.numbers(others.ids) < 0))
        if not len(new):
            return self
        longer = Places(
            ids=self.ids.extended(new.ids),
            lat=np.concatenate((self.lat, new.lat)),
            lon=np.concatenate((self.lon, new.lon)),
            marked_public=np.concatenate((self.marked_public, new.marked_public)),
            **{label: getattr(self, label).extended(getattr(new, label)) for label in LABELS},
        )
        vars(longer)["points"] = np.concatenate((self.points, new.points))  # cheaper than afresh
        return longer
