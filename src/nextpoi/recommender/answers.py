"""What a request gets back."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from nextpoi.data.arrays import UNKNOWN, Bools, Floats, Ints
from nextpoi.data.places import Places
from nextpoi.data.queries import Queries
from nextpoi.errors import some_of
from nextpoi.models.contract import Reason
from nextpoi.recommender.outlook import LikelyCategory, LikelyRegion


@dataclass(frozen=True)
class Recommendation:
    """A place, by the user's own id.

    Attributes:
        score: The ranker's is a probability. Other models' compare only within one answer.
        explanation: If asked for, the texts of `reasons` in one line.
    """

    poi: str
    score: float
    name: str | None = None
    category: str | None = None
    lat: float | None = None
    lon: float | None = None
    explanation: str | None = None
    reasons: list[Reason] = field(default_factory=list, hash=False)

    @classmethod
    def of(cls, places: Places, poi: int, score: float) -> Self:
        return cls(
            places.ids[poi], score, places.name[poi], places.category[poi], *places.position(poi)
        )

    def explained_by(self, reasons: list[Reason]) -> Self:
        return replace(self, explanation=in_one_line(reasons), reasons=reasons)


def _why_short(offered: int, query: Queries, public: Bools) -> str:
    """It counts only the public places that a filter passes, or a circle could locate a home."""
    passing, shown = int(query.eligibility.if_new.sum()), int(public.sum())
    causes = [f"Only {offered:,} of the {query.k:,} places asked for can be offered."]
    if passing < shown:
        causes.append(f"The filters pass {passing:,} of the {shown:,} public places.")
    if shown < min(query.k, len(public)):
        causes.append(
            f"Only {shown:,} of the {len(public):,} places are public. The others are offered just "
            "to their own visitors (train --min-visitors)."
        )
    if offered < passing:
        causes.append("The rest are visited already, or the model cannot score them yet.")
    return " ".join(causes)


def in_one_line(reasons: list[Reason]) -> str:
    return "; ".join(reason.text for reason in reasons)


@dataclass(frozen=True)
class Answer:
    """The places, best first, and what the model did not know. Iterate or index it.

    Attributes:
        history_length: How many check-ins counted.
        unknown_pois: Ids in the history that were not in the model's log.
        next_category, next_region: If asked for, the likeliest first.
    """

    recommendations: list[Recommendation]
    history_length: int
    unknown_user: bool = False
    unknown_pois: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    next_category: list[LikelyCategory] = field(default_factory=list)
    next_region: list[LikelyRegion] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        user: str | None,
        query: Queries,
        pois: Ints,
        scores: Floats,
        public: Bools,
        notes: list[str],
    ) -> Self:
        past = query.history(0).poi
        unknown_user = user is not None and bool(query.user[0] == UNKNOWN)
        unknown_pois = [
            query.places.ids[poi] for poi in sorted({*past[past >= len(public)].tolist()})
        ]
        if unknown_user:
            notes.append(f"User {user!r} is not in the model.")
        if unknown_pois:
            notes.append(f"The model has not seen these places: {some_of(unknown_pois)}.")
        if not len(past):
            notes.append("There is no history to go on, so the answer is not personal.")
        if len(pois) < query.k:
            notes.append(_why_short(len(pois), query, public))
        found = zip(pois.tolist(), scores.tolist(), strict=True)
        places = [Recommendation.of(query.places, poi, score) for poi, score in found]
        return cls(places, len(past), unknown_user, unknown_pois, notes)

    def __len__(self) -> int:
        return len(self.recommendations)

    def __iter__(self) -> Iterator[Recommendation]:
        return iter(self.recommendations)

    def __getitem__(self, index: Any) -> Any:
        return self.recommendations[index]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
