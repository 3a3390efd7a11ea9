"""The bodies of requests and responses, and their limits."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StringConstraints

from nextpoi.reading.options import ReadOptions
from nextpoi.reading.requests import Record
from nextpoi.reading.table import cell_text
from nextpoi.recommender.answers import Answer
from nextpoi.recommender.requests import Position

LARGEST_BODY = 1 << 20
LARGEST_BATCH = 256
LONGEST_HISTORY = 5000
MOST_CHECKINS = 1000
LARGEST_K = 1000
MOST_IDS = 10_000
LONGEST_TEXT = 1024
WITHOUT_NUL = r"^[^\x00]*$"

Text = Annotated[str, StringConstraints(strict=True, max_length=LONGEST_TEXT, pattern=WITHOUT_NUL)]
Id = Text | StrictInt
Ids = Annotated[list[Id], Field(max_length=MOST_IDS)] | Id | None
Time = Annotated[Text | StrictInt | StrictFloat, Field(examples=["2024-05-03T08:10+09:00"])]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Timed(Body):
    timezone: Text | None = None
    """Where the check-ins happened, if their times have no offset. By default, from the places."""
    utc: bool = False
    """Times without a zone are UTC, not local."""
    time_format: Text | None = None
    """day-first, month-first or a strftime pattern."""

    def reading(self) -> ReadOptions:
        if self.timezone is self.time_format is None and not self.utc:
            return _USUAL
        return ReadOptions(timezone=self.timezone, utc=self.utc, time_format=self.time_format)


_USUAL = ReadOptions()


class Visit(Body):
    poi: Id
    time: Time
    lat: float | None = None
    lon: float | None = None
    category: Text | None = None
    name: Text | None = None
    """The place's."""

    def record(self) -> Record:
        given: dict[str, Any] = {k: v for k, v in vars(self).items() if v is not None and k != "id"}
        return {
            "poi_name" if key == "name" else key: cell_text(value) for key, value in given.items()
        }


class Checkin(Visit):
    user: Annotated[Text, StringConstraints(pattern=r"^[^\x00-\x1f]*$")] | StrictInt
    id: Id | None = None
    """Yours, by which a retry is recognised. It need only differ from the same user's others."""


class Checkins(Timed):
    checkins: list[Checkin] = Field(max_length=MOST_CHECKINS)


class Question(Timed):
    """Give a user, a history or both."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "u7", "k": 5}]})

    user: Id | None = None
    history: list[Visit] | list[tuple[Id, Time]] | list[Id] | None = Field(
        default=None, max_length=LONGEST_HISTORY
    )
    """Check-ins to add to the user's for this request alone: objects, pairs or bare ids."""
    at: Time | None = None
    """The time of the request, or `now`. Only check-ins up to then count."""
    k: int = Field(default=10, ge=1, le=LARGEST_K, strict=True)
    near: Position = None
    """Latitude and longitude; only places `within_km` of it are offered."""
    within_km: float | None = None
    category: Ids = None
    only: Ids = None
    exclude: Ids = None
    new_only: bool = False
    explain: bool = False
    next_category: bool = False
    next_region: bool = False


class Questions(Body):
    requests: list[Question] = Field(max_length=LARGEST_BATCH)


class Problem(BaseModel):
    detail: str


class Answers(BaseModel):
    """In the order asked. A request with a mistake gets a problem in its place."""

    results: list[Answer | Problem]


class Accepted(BaseModel):
    added_checkins: int
    already_held: int
    notes: list[str]


class Forgotten(BaseModel):
    removed_checkins: int
    notes: list[str]


class Place(BaseModel):
    poi: str
    name: str | None
    category: str | None
    lat: float | None
    lon: float | None


class Step(Place):
    time: str
    """Local, with its offset."""


class Places(BaseModel):
    pois: list[Place]


class History(BaseModel):
    history: list[Step]
    length: int


class Users(BaseModel):
    users: list[str]


class Health(BaseModel):
    status: str


class About(BaseModel):
    model: str
    checkins: int
    users: int
    pois: int
    last_checkin: str
    explains: bool
    tiles: str | None
    refused: str | None
    """Why the newest model file was not taken up, if it was not."""
