"""An export may still hold users whom a model's server has deleted. They must not come back."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from nextpoi.errors import DataError
from nextpoi.files import expanded, store_beside
from nextpoi.progress import Progress

if TYPE_CHECKING:
    from nextpoi.data.log import Log


def _unnamed_store(model: Path, files: list[str]) -> Path | None:
    store = store_beside(model).resolve()
    is_named = any(expanded(file).resolve() == store for file in files)
    return store if store.is_file() and not is_named else None


def with_store(files: list[str], model: Path) -> list[str]:
    """For an update, which can take in the same check-in twice."""
    if store := _unnamed_store(model, files):
        Progress(show=True).say(f"Also taking in the check-ins and deletions of {store}")
    return [*files, str(store)] if store else files


def without_deleted(log: "Log", files: list[str], model: Path) -> "Log":
    if not (path := _unnamed_store(model, files)):
        return log
    import numpy as np

    from nextpoi.data.deletions import deleted_users
    from nextpoi.store import Store

    with closing(Store(path)) as store:
        gone = deleted_users(log, store.deletions(), None)
    if len(gone) == len(log.users):
        raise DataError(f"{path} has deleted every user of this log. Name another model with -o.")
    if gone:
        Progress(show=True).say(f"Left out the users whom {path} has deleted: {len(gone):,}")
    return log.where(~np.isin(log.user, gone))
