"""Finished runs, kept so that a long command goes on where it stopped."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import machine, python_version
from typing import Any
from zipfile import BadZipFile

import numpy as np

from nextpoi.data.arrays import Arrays
from nextpoi.errors import FileError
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
def _code_digest() -> str:
    """In a checkout, the code changes while its version does not."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _hardware() -> list[Any]:
    """As far as it can be told without loading PyTorch."""
    limits = map(os.environ.get, ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"))
    return [machine(), os.cpu_count(), Path("/dev/nvidiactl").exists(), *limits]


class Shelf:
    """With no folder, it keeps nothing. `reused` counts what it did not have to make."""

    def __init__(self, folder: StrPath | None, progress: Progress, fresh: bool = False) -> None:
        self.folder = None if folder is None else expanded(folder)
        self.progress, self.fresh, self.reused = progress, fresh, 0

    def fetch(self, key: Callable[[], Any], make: Callable[[], Kept]) -> Kept:
        """`key` gives all that the result depends on, besides the code and the machine."""
        if self.folder is None:
            return make()
        whole = json.dumps([key(), _code_digest(), versions(), _hardware()], sort_keys=True)
        path = self.folder / f"{hashlib.sha256(whole.encode()).hexdigest()[:32]}.npz"
        if not self.fresh and (kept := _read(path)):
            self.reused += 1
            return kept
        facts, arrays = make()
        try:
            make_folder(self.folder)
            with replacing(path) as draft:
                np.savez_compressed(draft, allow_pickle=False, facts=json.dumps(facts), **arrays)
        except FileError as error:
            self.progress.say(f"Going on without keeping results. {error}")
            self.folder = None
        return facts, arrays

    def notes(self) -> list[str]:
        note = f"Reused {self.reused:,} finished runs, with their times; --fresh runs them again."
        return [note] * bool(self.reused)


def _read(path: Path) -> Kept | None:
    try:
        with path.open("rb") as stream, np.load(stream) as stored:
            arrays = dict(stored)
        return json.loads(str(arrays.pop("facts"))), arrays
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None
