"""A text file's bytes as UTF-8 with plain line ends."""

import charset_normalizer

from nextpoi.errors import DataError

# In order of preference. Given more to choose from, detection garbles short Western words.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def to_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text, and the encoding that it was in."""
    encoding = encoding or _detect(name, data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(f"{name} is not text in {encoding}. Name another --encoding.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(), encoding


def _detect(name: str, data: bytes) -> str:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    found = [e for e in _ENCODINGS if any(e in match.could_be_from_charset for match in matches)]
    if not found:
        raise DataError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Give a CSV or Parquet file, and "
            "name any other encoding with --encoding."
        )
    # One stray byte must not turn a file of UTF-8 into nonsense.
    if found[0] == "cp1252" and not data.decode(errors="ignore").isascii():
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise DataError(
            f"{name}, line {line}: this is not UTF-8, though other text in the file may be. "
            "Correct it, or name the file's encoding with --encoding."
        )
    return found[0]
