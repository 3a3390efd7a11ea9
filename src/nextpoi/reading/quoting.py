"""Where the rows and cells of delimited text begin, given its double quotes."""

import re
from typing import NamedTuple

import numpy as np

from nextpoi.data.arrays import Ints
from nextpoi.errors import DataError

_QUOTE, _LINE_END = b'"\n'
_LIKE_A_TIME = re.compile(rb"\d:\d\d:\d\d|\d{4}-\d\d|\d[./]\d\d?[./]\d\d|\d{9}")


class Rows(NamedTuple):
    """`data` is well quoted. For each row: its first line, from 0, its cells and its bytes."""

    data: bytes
    lines: Ints
    widths: Ints
    lengths: Ints


def measure_rows(name: str, data: bytes, separator: str, width: int, first_line: int) -> Rows:
    quotes = np.empty(0, np.int64)
    if _QUOTE in data:
        data, quotes = _well_quoted(name, data, separator, first_line)
    characters = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(characters == _LINE_END)
    separators = np.flatnonzero(characters == ord(separator))
    lines = np.arange(len(ends) + 1)
    if len(quotes):
        is_inside = quotes.searchsorted(ends) % 2 == 1
        for pair in np.unique(quotes.searchsorted(ends[is_inside])).tolist():
            cell = data[quotes[pair - 1] : quotes[pair]]
            breaks, hidden = cell.count(_LINE_END), cell.count(separator.encode())
            if hidden >= breaks * (width - 1) and _LIKE_A_TIME.search(cell):
                line = first_line + data.count(_LINE_END, 0, quotes[pair - 1])
                raise DataError(
                    f"{name}, line {line}: a double quote opens here and closes only on line "
                    f"{line + breaks}, which hides the rows between. Remove it."
                )
        lines, ends = np.append(0, lines[1:][~is_inside]), ends[~is_inside]
        separators = separators[quotes.searchsorted(separators) % 2 == 0]
    if not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    widths = 1 + np.diff(separators.searchsorted(ends), prepend=0)
    return Rows(data, lines[: len(ends)], widths, np.diff(ends, prepend=-1))


def _well_quoted(name: str, data: bytes, separator: str, first_line: int) -> tuple[bytes, Ints]:
    """Spaces around a quoted cell are dropped, and a quote within a bare cell is taken as text."""
    quotes, stray = _stray_quote(data, separator)
    if stray is not None:
        bare = b"[^%b\\n]" % re.escape(separator).encode()
        # Programs that write tabs seldom quote, so there even a cell's first quote may be text.
        unopened = b"" if separator == "\t" else rb'(?! *+")'
        quoted = rb' *+("(?:[^"]++|"")*+") *+(?!%b)' % bare
        cell = rb'(?<!%b)(?:%b|%b(%b*?"%b*+))' % (bare, quoted, unopened, bare, bare)
        data = re.sub(cell, lambda m: m[1] or b'"%b"' % m[2].replace(b'"', b'""'), data)
        quotes, stray = _stray_quote(data, separator)
    if stray is not None:
        raise DataError(
            f"{name}, line {first_line + data.count(_LINE_END, 0, stray)}: a double quote is out "
            "of place. Quote the whole cell, and double any quote inside it."
        )
    return data, quotes


def _stray_quote(data: bytes, separator: str) -> tuple[Ints, int | None]:
    """Where all the quotes are, and the first that does not open a cell which another closes."""
    padded = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes, is_edge = np.flatnonzero(padded == _QUOTE) - 1, np.zeros(256, bool)
    is_edge[[_QUOTE, _LINE_END, ord(separator)]] = True
    is_sound = is_edge[padded[quotes[::2]]]
    is_sound[: len(quotes) // 2] &= is_edge[padded[quotes[1::2] + 2]]
    is_sound[len(quotes) // 2 :] = False
    return quotes, None if is_sound.all() else int(quotes[2 * is_sound.argmin()])
