"""Finished runs and checkpoints, kept so that a long command goes on where it stopped."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from platform import machine, python_version
from time import monotonic
from typing import Any
from zipfile import BadZipFile

import numpy as np

from nextpoi import cluster
from nextpoi.data.arrays import Arrays
from nextpoi.errors import FileError, OptionError
from nextpoi.files import StrPath, expanded, make_folder, replacing
from nextpoi.progress import Progress

# What can be written as JSON, and arrays.
Kept = tuple[dict[str, Any], Arrays]


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("nextpoi", "torch", "numpy")} | {
        "python": python_version()
    }


@cache
def code_digest() -> str:
    """In a checkout, the code changes while its version does not."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _seconds_between_checkpoints() -> int:
    if not (given := os.environ.get("NEXTPOI_CHECKPOINT_SECONDS") or "30").isdecimal():
        raise OptionError(f"NEXTPOI_CHECKPOINT_SECONDS must be a whole number, not {given!r}.")
    return int(given)


def _hardware() -> list[Any]:
    """As far as it can be told without loading PyTorch."""
    limits = map(os.environ.get, ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"))
    return [machine(), os.cpu_count(), Path("/dev/nvidiactl").exists(), cluster.size(), *limits]


class Shelf:
    """With no folder, it keeps nothing. `reused` counts what it did not have to make."""

    def __init__(self, folder: StrPath | None, progress: Progress, fresh: bool = False) -> None:
        self.folder = None if folder is None else expanded(folder)
        self.progress, self.fresh, self.reused = progress, fresh, 0

    def fetch(self, key: Callable[[], Any], make: Callable[[], Kept]) -> Kept:
        slot = Slot(self, key)
        if kept := slot.read():
            self.reused += 1
            return kept
        slot.write(kept := make())
        return kept

    def notes(self) -> list[str]:
        note = f"Reused {self.reused:,} finished runs, with their times; --fresh runs them again."
        return [note] * bool(self.reused)


class Slot:
    """One file. `key` gives all that its content depends on, besides the code and the machine."""

    def __init__(self, shelf: Shelf, key: Callable[[], Any]) -> None:
        self._shelf, self._key, self._written = shelf, key, monotonic()

    @cached_property
    def _name(self) -> str:
        whole = json.dumps([self._key(), code_digest(), versions(), _hardware()], sort_keys=True)
        return f"{hashlib.sha256(whole.encode()).hexdigest()[:32]}.npz"

    def read(self) -> Kept | None:
        folder = None if self._shelf.fresh else self._shelf.folder
        return cluster.from_first(lambda: _read(folder / self._name) if folder else None)

    def is_due(self) -> bool:
        """For a checkpoint. A quick fit writes none."""
        is_kept = self._shelf.folder is not None and cluster.is_first()
        return is_kept and monotonic() - self._written >= _seconds_between_checkpoints()

    def write(self, kept: Kept) -> None:
        if (folder := self._shelf.folder) is None or not cluster.is_first():
            return
        try:
            with replacing(make_folder(folder) / self._name) as draft:
                np.savez(draft, allow_pickle=False, facts=json.dumps(kept[0]), **kept[1])
        except FileError as error:
            self._shelf.progress.say(f"Going on without keeping results. {error}")
            self._shelf.folder = None
        self._written = monotonic()

    def remove(self) -> None:
        if self._shelf.folder and cluster.is_first():
            with suppress(OSError):
                (self._shelf.folder / self._name).unlink()


def _read(path: Path) -> Kept | None:
    try:
        with path.open("rb") as stream, np.load(stream) as stored:
            arrays = dict(stored)
        return json.loads(str(arrays.pop("facts"))), arrays
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None
