"""A PostgreSQL URL as users write it, made ready for SQLAlchemy."""

import sqlalchemy as sql

from nextpoi.errors import FileError

SECONDS_TO_WAIT = 10


def postgres_url(url: str) -> sql.URL:
    """With time limits, so that a lost database is an error and not a hang."""
    try:
        parsed = sql.make_url(url)
    except (sql.exc.ArgumentError, ValueError):
        raise FileError(
            "The database's URL cannot be read. Write postgresql://USER@HOST/NAME."
        ) from None
    milliseconds = SECONDS_TO_WAIT * 1000
    own = {"connect_timeout": "5", "tcp_user_timeout": str(milliseconds), "client_encoding": "utf8"}
    limits = (
        f"-c {name}_timeout={milliseconds}" for name in ("lock", "idle_in_transaction_session")
    )
    options = " ".join((str(parsed.query.get("options", "")), *limits))
    query = own | dict(parsed.query) | {"options": options}
    return parsed.set(drivername="postgresql+psycopg", query=query)
