"""Users whom a live store has deleted, and whom an older log or model may still hold."""

import hashlib
import json
from collections.abc import Mapping

from nextpoi.data.log import Log


def key_of(*parts: str | int) -> str:
    """A store remembers a deleted user by this alone."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def deleted_users(log: Log, deletions: Mapping[str, int]) -> list[int]:
    """Not one whose every check-in came after the deletion: that user has come back."""
    found = (
        (number, deletions.get(key_of(user)))
        for number, user in enumerate(log.users if deletions else ())
        if user
    )
    return [
        number for number, when in found if when and log.checkins.time[log.starts[number]] <= when
    ]
