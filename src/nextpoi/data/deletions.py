"""Users whom a live store has deleted, and whom an older log or model may still hold."""

import hashlib
import json
from collections.abc import Collection

from nextpoi.data.arrays import UNKNOWN, Ints
from nextpoi.data.changes import not_yet_held
from nextpoi.data.log import Log


def key_of(*parts: str | int) -> str:
    """A store remembers a deleted user by this alone."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def numbers_by_key(log: Log) -> dict[str, int]:
    return log.derived(
        "user keys", lambda: {key_of(user): n for n, user in enumerate(log.users) if user}
    )


def deleted_users(log: Log, deletions: Collection[str], since: Log | None) -> list[int]:
    """But for those who have come back, and of whom `log` holds only what came `since`.

    Times cannot tell that, as they are the client's.
    """

    def visits(of: Log, user: int) -> tuple[Ints, Ints]:
        rows = of.checkins[slice(of.starts[user], of.starts[user + 1])]
        return log.places.ids.numbers(of.places.ids.take(rows.poi)), rows.time

    def holds_more(user: int) -> bool:
        if since is None or (other := since.users.number(log.users[user])) == UNKNOWN:
            return True
        return bool(not_yet_held(visits(since, other), visits(log, user)).any())

    held = numbers_by_key(log) if deletions else {}
    return sorted(filter(holds_more, (held[key] for key in deletions if key in held)))
