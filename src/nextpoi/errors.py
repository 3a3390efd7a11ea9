"""Mistakes that the user can fix. Each message names the cause and the fix."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class NextPoiError(Exception):
    """The base of every error below; the command line prints it and exits with status 2."""


class DataError(NextPoiError, ValueError):
    """A log or a history cannot be used."""


class AmbiguousColumnError(DataError):
    """Several columns could play one role."""


class SkippableRowsError(DataError):
    """Some rows cannot be used, and the others can. `args[0]` says which."""

    def __str__(self) -> str:
        return f"{self.args[0]}\nCorrect them, or pass --skip-bad-rows."


class OptionError(NextPoiError, ValueError):
    """An option is unknown, or its value is not allowed."""


class FileError(NextPoiError):
    """A file cannot be opened or written, or is not a model that this release can load."""


class StoreError(FileError):
    """The live store cannot be reached or written just now."""


class ModelError(NextPoiError):
    """A model broke the contract: its loss or scores are not numbers, or it saw the future."""


class TooLargeError(NextPoiError):
    """A model would need more memory than there is."""


class PartlyFailedError(NextPoiError):
    """A command gave results for some of its models only. It exits with status 1."""


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Around the imports of libraries that a plain install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise NextPoiError(
            f"{what} needs {error.name}, which is not installed. Add the {extra} extra with: "
            f'{shlex.quote(sys.executable)} -m pip install "nextpoi[{extra}]"'
        ) from error


def unknown_name(kind: str, name: str, known: Iterable[str]) -> OptionError:
    names = list(known)
    close = get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none; leave it out."
    return OptionError(f"Unknown {kind} {name!r}.{hint} {choices}")


def some_of(values: Sequence[object], most: int = 5) -> str:
    """The first few values, quoted and cut to a length that suits a message."""
    shown = ", ".join(f"{value!r:.60}" for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
