"""A text file's bytes as text with plain line ends, a block at a time."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer

from nextpoi.errors import DataError

LONGEST_LINE = 1 << 20
_BLOCK = 1 << 22
_SAMPLED_BLOCKS = 4
# In order of preference. Given more to choose from, detection garbles short Western words.
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


def encoding_of(name: str, path: Path) -> str:
    sample = b"".join(islice(_blocks_beyond_ascii(path), _SAMPLED_BLOCKS))
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=[*_ENCODINGS], threshold=float("inf"), preemptive_behaviour=False
    )
    found = [e for e in _ENCODINGS if any(e in match.could_be_from_charset for match in matches)]
    if not found:
        raise DataError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Give a CSV, JSON, Parquet or "
            "xlsx file, and name any other encoding with --encoding."
        )
    # One stray byte must not turn a file of UTF-8 into nonsense; reading it will name the line.
    as_utf8 = sample.decode(errors="replace")
    beyond_ascii = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    is_mixed = found[0] == "cp1252" and beyond_ascii > 2 * as_utf8.count("\ufffd")
    return _ENCODINGS["utf_8" if is_mixed else found[0]]


def _blocks_beyond_ascii(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while block := stream.read(LONGEST_LINE):
            if not block.isascii():
                # To the end of a character, whether it takes two bytes or several.
                for _ in range(1000):
                    block += stream.read(2 * (block[-1] > 127))
                yield block


def text_blocks(name: str, path: Path, encoding: str, whole_lines: bool = True) -> Iterator[str]:
    """Blocks that end where a line does, and never inside double quotes if that can be helped."""
    try:
        with path.open(encoding=encoding) as stream:
            block = stream.read(_BLOCK).removeprefix("\ufeff")
            while block:
                if whole_lines:
                    tail: list[str] = []
                    quotes = block.count('"') if '"' in block else 0
                    while not tail or (quotes % 2 and tail[-1] and len(tail) < 1000):
                        tail.append(stream.readline(LONGEST_LINE))
                        quotes += tail[-1].count('"')
                        check_line(name, len(tail[-1]))
                    block += "".join(tail)
                yield block
                block = stream.read(_BLOCK)
    except UnicodeError as error:
        raise DataError(
            f"{name}{_first_undecodable(path, encoding)}: this is not {encoding}, though other "
            "text in the file may be. Correct it, or name the file's encoding with --encoding."
        ) from error


def check_line(name: str, length: int) -> None:
    if length >= LONGEST_LINE:
        raise DataError(
            f"{name} has a line that is too long: the limit is {LONGEST_LINE:,} characters. "
            "It needs a line for each check-in."
        )


def _first_undecodable(path: Path, encoding: str) -> str:
    if "16" in encoding or "32" in encoding:  # without a byte-order mark, these fail outright
        return ""
    with path.open(encoding=encoding, errors="replace") as stream:
        lines = enumerate(iter(lambda: stream.readline(LONGEST_LINE), ""), 1)
        return next((f", line {number}" for number, line in lines if "\ufffd" in line), "")
