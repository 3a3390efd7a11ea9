"""Cells to values, for every role but time. What cannot be understood is rejected, not guessed."""

import polars as pl

from nextpoi.data.arrays import UNKNOWN
from nextpoi.data.log import Part
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.reading.table import Table

_NOT_A_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"]
_SPELLINGS = {",": ".", "\N{MINUS SIGN}": "-"}
_PARTS = {
    **dict.fromkeys(("train", "training"), Part.TRAIN.value),
    **dict.fromkeys(("valid", "validation", "val", "dev"), Part.VALIDATION.value),
    **dict.fromkeys(("test", "testing"), Part.TEST.value),
}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def to_labels(texts: pl.Series) -> Labels:
    distinct = texts.drop_nulls().unique(maintain_order=True)
    codes = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(UNKNOWN)
    return Labels(codes.to_numpy(), Vocabulary(distinct.to_list()))


def _way_around(role: str) -> str:
    return "" if role in ("user", "poi") else f"To ignore this column, pass --column {role}="


def ids(table: Table, role: str) -> pl.Series:
    texts = table.text(role)
    table.reject(texts.is_null(), f"no {role}", fix=_way_around(role))
    if (dtype := table.frame[role].dtype).is_float():
        rounded = table.frame[role].abs().fill_nan(None) >= 2 ** (24 if dtype == pl.Float32 else 53)
        table.reject(rounded, f"{role} is a float too large to be exact", role, "Load ids as text.")
    return texts


def numbers(table: Table, role: str) -> pl.Series:
    if role not in table.columns:
        return table.text(role).cast(pl.Float64)
    if table.frame[role].dtype.is_numeric():
        return table.frame[role].cast(pl.Float64).fill_nan(None)
    texts = table.text(role)
    values = texts.str.replace_many(_SPELLINGS).cast(pl.Float64, strict=False).fill_nan(None)
    if values.null_count() > texts.null_count():
        meant = ~texts.str.to_lowercase().is_in(_NOT_A_NUMBER)
        table.reject(values.is_null() & meant, f"{role} is not a number", role)
    return values


def place_columns(table: Table) -> pl.DataFrame:
    """What each row says about its place."""
    poi, lat, lon = ids(table, "poi"), numbers(table, "lat"), numbers(table, "lon")
    swapped = "lat and lon may be swapped; --column lat=NAME --column lon=NAME sets them."
    could_swap = lon.abs().le(90) & lat.abs().le(180)
    table.reject(lat.abs().gt(90) & could_swap, "lat is beyond 90 degrees", "lat", swapped)
    table.reject(lat.abs() > 90, "lat is beyond 90 degrees", "lat")
    table.reject(lon.abs() > 180, "lon is beyond 180 degrees", "lon")
    # Exports write 0, 0 when they have no position.
    located = (lat.is_not_null() & lon.is_not_null() & (lat.ne(0) | lon.ne(0))).fill_null(False)
    return pl.DataFrame(
        {
            "poi": poi,
            "lat": lat.set(~located, None),
            "lon": lon.set(~located, None),
            **{role: table.text(role) for role in ("category", "name", "region")},
            "public": _words(table, "public", _TRUTHS, pl.Boolean(), "true or false"),
        }
    )


def offsets(table: Table) -> pl.Series:
    minutes = numbers(table, "tz_offset_min")
    impossible = minutes.abs().gt(14 * 60) | (minutes % 15).ne(0)
    fix = "Give minutes east of UTC, such as -300 for New York."
    table.reject(impossible, "no zone has this offset", "tz_offset_min", fix)
    return minutes.cast(pl.Int16, strict=False)


def parts(table: Table) -> pl.Series:
    ids(table, "split")
    return _words(table, "split", _PARTS, pl.Int8(), "train, validation or test")


def _words(
    table: Table,
    role: str,
    meanings: dict[str, int] | dict[str, bool],
    dtype: pl.DataType,
    wanted: str,
) -> pl.Series:
    words = table.text(role).str.to_lowercase()
    values = words.replace_strict(meanings, default=None, return_dtype=dtype)
    table.reject(
        values.is_null() & words.is_not_null(), f"{role} is not {wanted}", role, _way_around(role)
    )
    return values
