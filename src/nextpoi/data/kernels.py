"""Compiling loops with Numba, and keeping the results on disk."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**flags: Any) -> Callable[[Function], Function]:
    """Compiled on first use, and kept beside the package or else in the user's cache folder."""

    def compiled(function: Function) -> Function:
        # Numba would not notice that an upgrade has changed a helper in another file.
        function.__qualname__ += f"_{_digest(Path(getfile(function)).parent)}"
        try:
            return numba.njit(cache=True, nogil=True, **flags)(function)
        except RuntimeError:  # neither folder can be written
            _warn_of_no_cache()
            return numba.njit(nogil=True, **flags)(function)

    return compiled


@cache
def _digest(folder: Path) -> str:
    """Of the code that a kernel may use: that of its own folder, and of this one."""
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger("nextpoi").warning(
        "There is no folder to keep compiled code in, so every start is slow. Name a writable "
        "one in NUMBA_CACHE_DIR."
    )
