"""What taking in check-ins, or forgetting a user, did."""

from dataclasses import asdict, dataclass
from typing import Any

from nextpoi.data.log import Log
from nextpoi.errors import DataError


@dataclass(frozen=True)
class Updated:
    added_checkins: int
    already_held: int
    new_users: int
    new_pois: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Forgotten:
    """`removed_pois` are the places that no one else had been to."""

    removed_checkins: int
    removed_pois: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def check_same_clock(sent: Log, trained_as: str | None) -> None:
    """Read another way, the same rows would fall at other instants and count twice."""
    if trained_as and sent.source.zoneless_as not in (None, trained_as):
        fix = "Pass --utc again" if trained_as == "UTC" else "Leave out --utc"
        raise DataError(
            f"{sent.source.name} has times without a zone, and the model's log had its own read as "
            f"{trained_as}. {fix} or, if this file does differ, give its times a zone first with "
            "nextpoi convert."
        )
