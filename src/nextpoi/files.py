"""Writing a file so that a failure leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextpoi import cluster
from nextpoi.errors import FileError, OptionError

StrPath = str | os.PathLike[str]

_SECONDS_TO_WAIT = 60


def expanded(path: StrPath) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on an unknown ~user)


def cache_folder() -> Path:
    return expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "nextpoi"


def store_beside(model: StrPath) -> Path:
    """Where a server keeps a model's live check-ins by default."""
    return Path(f"{expanded(model)}.sqlite")


def is_database_url(where: object) -> bool:
    return isinstance(where, str) and where.startswith(("postgresql://", "postgres://"))


def check_writable(path: StrPath, *inputs: StrPath | None) -> Path:
    """Refuse a destination before any long work, and return it with links resolved."""
    target = Path(os.path.realpath(expanded(path)))
    try:
        if not target.parent.is_dir():
            raise FileError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
        if target.exists() and not target.is_file():
            raise FileError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    if not os.access(target.parent, os.W_OK):
        raise FileError(f"Cannot write {path}: its folder is read-only. Choose another folder.")
    if any(source and os.path.realpath(expanded(source)) == str(target) for source in inputs):
        raise FileError(f"Cannot write {path}: it is also an input. Choose another name.")
    return target


def make_folder(path: StrPath, *inputs: StrPath | None) -> Path:
    """A folder for files whose names are not the user's choice, so it must hold no input."""
    folder = expanded(path)
    if any(source and expanded(source).resolve().parent == folder.resolve() for source in inputs):
        raise FileError(f"{path} holds an input, which could be overwritten. Name a new folder.")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(
            f"Cannot make the folder {path}: {error.strerror}. Name another."
        ) from error
    return folder


def check_table_path(path: StrPath, *inputs: StrPath | None) -> None:
    check_writable(path, *inputs)
    if Path(path).suffix.lower() not in (".parquet", ".csv"):
        raise OptionError(f"Cannot tell which format {path} should be. End it in .parquet or .csv.")


@contextmanager
def one_writer(path: StrPath) -> Iterator[None]:
    """Wait for others who read, change and write this file, so that none undoes another's work."""
    from filelock import SoftFileLock, Timeout  # slow to import

    target = check_writable(path)
    lock = target.with_name(f".{target.name}.lock")
    try:
        with SoftFileLock(lock, timeout=_SECONDS_TO_WAIT):
            yield
    except Timeout:
        raise FileError(
            f"Another command is still changing {path}, so nothing was done. Try again or, if none "
            f"is running, delete {lock}."
        ) from None


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` once it is whole and on disk.

    Only the owner can read the result, because these files hold people's movements.
    """
    target = check_writable(path)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nextpoi-") as folder:
            draft = Path(folder, target.name)
            yield draft
            if not cluster.is_first():
                return
            draft.chmod(0o600)
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was replaced; "
            "free some space or choose another folder."
        ) from error
