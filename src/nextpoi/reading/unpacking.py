"""Standard input, pipes and archives, as plain files that can be read more than once."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from nextpoi.errors import DataError, FileError, NextPoiError, some_of
from nextpoi.files import expanded
from nextpoi.reading.encodings import LONGEST_LINE, check_line

# Logs shrink 5 to 30 times.
MOST_EXPANSION = 200
_ALWAYS_UNPACKED = 1 << 25
_LARGEST_STREAM = 1 << 36
_PACKED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ZIP = b"PK\x03\x04"
_NOT_A_TABLE = re.compile(r"(?i)readme|(^|/)(licen[cs]e(\.|$)|__macosx|\.)")


class Unpacked(NamedTuple):
    name: str
    path: Path


def opening_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(512)


def is_workbook(path: Path) -> bool:
    return opening_bytes(path).startswith(_ZIP)  # other archives are unpacked by now


def unpack(name: str, scratch: ExitStack) -> list[Unpacked]:
    """The file, or those of a zip archive. `archive.zip/member` picks one."""
    path, member = expanded(name), None
    try:
        if name == "-":
            name, path = "standard input", _copy("standard input", sys.stdin.buffer, scratch)
        elif archive := next((p for p in path.parents if os.path.isfile(p)), None):  # noqa: PTH113
            path, member = archive, path.relative_to(archive).as_posix()
        elif not path.is_file():
            with path.open("rb") as stream:
                path = _copy(name, stream, scratch)
        opening, limit = (
            opening_bytes(path),
            max(_ALWAYS_UNPACKED, MOST_EXPANSION * path.stat().st_size),
        )
        if opening.startswith(_ZIP) or member:
            return _unzip(name, path, member, limit, scratch)
        for magic, opener in _PACKED.items():
            if opening.startswith(magic):
                with opener(path) as stream:
                    path = _copy(name, stream, scratch, limit)
    except NextPoiError:
        raise
    except (BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(
            f"{name} is a damaged or cut-off archive or workbook. Get it again."
        ) from error
    except (RuntimeError, ValueError) as error:
        raise DataError(f"Cannot unpack {name}: {error}. Unpack it first.") from error
    except OSError as error:
        raise FileError(
            f"Cannot read {name}: {error.strerror or error}. Check the path."
        ) from error
    if opening_bytes(path)[257:262] == b"ustar":
        raise DataError(f"{name} is a tar archive. Unpack it, and name the files that it holds.")
    return [Unpacked(name, path)]


def _unzip(
    name: str, path: Path, member: str | None, limit: int, scratch: ExitStack
) -> list[Unpacked]:
    with ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        _check_size(name, sum(entry.file_size for entry in entries), limit)
        names = [entry.filename for entry in entries]
        if any(n.startswith("xl/workbook.") for n in names) or "content.xml" in names:
            return [Unpacked(name, path)]
        tables = [n for n in names if not _NOT_A_TABLE.search(n)]
        if member is not None and member not in names:
            raise FileError(f"Cannot read {name}. The archive holds {some_of(tables, 10)}.")
        if not tables or len(tables) > 100:
            raise DataError(f"{name} holds {len(tables):,} tables. Unpack it, and name the files.")
        found = []
        for inner in tables if member is None else [member]:
            shown = name if member else str(PurePosixPath(name) / inner.lstrip("/"))
            with archive.open(inner) as stream:
                found.append(Unpacked(shown, _copy(shown, stream, scratch, limit)))
            if is_workbook(found[-1].path):
                with ZipFile(found[-1].path) as nested:
                    _check_size(shown, sum(entry.file_size for entry in nested.infolist()), limit)
        return found


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise DataError(
            f"{name} expands past the limit: {MOST_EXPANSION} times an archive's size, or 64 GiB "
            "from a pipe. If it is a real log, unpack or save it first."
        )


def _copy(name: str, stream: IO[bytes], scratch: ExitStack, limit: int = _LARGEST_STREAM) -> Path:
    """Into a folder that only the owner can read, and that is gone when reading ends."""
    path, size = Path(scratch.enter_context(TemporaryDirectory(prefix="nextpoi-")), "table"), 0
    with path.open("wb") as copy:
        while block := stream.read(LONGEST_LINE):
            _check_size(name, size := size + len(block), limit)
            # JSON may be one line, and packed data of this length has every byte somewhere.
            if limit == _LARGEST_STREAM and not any(mark in block for mark in b'\n\r"'):
                check_line(name, len(block))
            copy.write(block)
    return path
