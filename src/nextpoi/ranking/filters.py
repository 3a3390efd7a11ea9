"""Which places a request may be answered with."""

from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from nextpoi.data.arrays import UNKNOWN, Bools
from nextpoi.data.geometry import distances_km, unit_vectors
from nextpoi.data.places import Places
from nextpoi.data.queries import Eligibility
from nextpoi.errors import OptionError, some_of


@dataclass(frozen=True)
class Filter:
    near: tuple[float, float] | None = None
    within_km: float | None = None
    categories: tuple[str, ...] | None = None
    only: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    new_only: bool = False

    def __post_init__(self) -> None:
        if (self.near is None) != (self.within_km is None):
            raise OptionError("--near and --within-km go together. Give both.")
        if self.near is not None and not (abs(self.near[0]) <= 90 and abs(self.near[1]) <= 180):
            raise OptionError(
                f"--near {self.near[0]},{self.near[1]} is not on Earth. Give the latitude "
                "(-90 to 90) and then the longitude (-180 to 180)."
            )
        if self.within_km is not None and not self.within_km > 0:
            raise OptionError(f"--within-km must be above 0, not {self.within_km}.")

    def eligibility(self, places: Places, public: Bools) -> Eligibility:
        """`public` covers the training places; any after them need a visit to be offered."""
        passes = np.ones(len(places), bool)
        if self.near is not None:
            passes &= self._close(places, self.near)
        if self.categories is not None:
            passes &= self._in_category(places, self.categories)
        if self.only is not None:
            passes &= _listed(places, self.only)
        if self.exclude:
            passes &= ~_listed(places, self.exclude)
        if_new = passes.copy()
        if_new[: len(public)] &= public
        if_new[len(public) :] = False
        return Eligibility(if_new, np.zeros_like(passes) if self.new_only else passes)

    def notes(self, places: Places) -> list[str]:
        known = set(map(_folded, places.category.vocabulary if self.categories else ()))
        unknown = {
            "category": [name for name in self.categories or () if _folded(name) not in known],
            "only": [poi for poi in self.only or () if poi not in places.ids],
            "exclude": [poi for poi in self.exclude if poi not in places.ids],
        }
        return [
            f"The {option} filter names what the model does not know: {some_of(names)}."
            for option, names in unknown.items()
            if names
        ]

    def _close(self, places: Places, near: tuple[float, float]) -> Bools:
        if not places.has_coordinates:
            raise OptionError("--near needs coordinates; train on a log with lat and lon.")
        return distances_km(unit_vectors(*near)[None], places.points)[0] <= self.within_km

    @staticmethod
    def _in_category(places: Places, categories: tuple[str, ...]) -> Bools:
        if not places.has_categories:
            raise OptionError("--category needs categories; train on a log that has them.")
        wanted = {_folded(name) for name in categories}
        return places.category.matches(lambda name: _folded(name) in wanted)


def _folded(category: str) -> str:
    return normalize("NFC", category).casefold()


def _listed(places: Places, ids: tuple[str, ...]) -> Bools:
    numbers, listed = places.ids.numbers(ids), np.zeros(len(places), bool)
    listed[numbers[numbers != UNKNOWN]] = True
    return listed
