"""Cells to values, for every role but time. What cannot be understood is rejected, not guessed."""

import polars as pl

from nextpoi.data.arrays import UNKNOWN, in_order_of_appearance, renumber
from nextpoi.data.clock import LARGEST_OFFSET_MIN
from nextpoi.data.log import Part
from nextpoi.data.places import LABELS
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.reading.dates import offset_minutes
from nextpoi.reading.options import zone_names
from nextpoi.reading.table import Table

SWAPPED = "lat is beyond 90 degrees, and would do as a lon"
_PLACEHOLDERS = [999.0, 9999.0, 99999.0, 999.999, 999.9999]
# What databases and spreadsheets write for nothing.
NO_VALUE = ["NULL", "null", "\\N", "#N/A", "N/A", "NaN", "nan"]
_NOT_A_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"]
_SPELLINGS = {",": ".", "\N{MINUS SIGN}": "-"}
PARTS = {
    **dict.fromkeys(("train", "training"), Part.TRAIN.value),
    **dict.fromkeys(("valid", "validation", "val", "dev"), Part.VALIDATION.value),
    **dict.fromkeys(("test", "testing"), Part.TEST.value),
}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def to_labels(texts: pl.Series) -> Labels:
    """Numbered in order of appearance."""
    kind = (
        texts.dtype
        if isinstance(texts.dtype, pl.Categorical)
        else pl.Categorical(pl.Categories.random())
    )
    coded = texts.cast(kind)
    codes = coded.to_physical().cast(pl.Int32).fill_null(UNKNOWN).to_numpy()
    names = kind.categories.to_series()
    kept = in_order_of_appearance(codes, len(names))
    return Labels(renumber(codes, kept, len(names)), Vocabulary(names.gather(kept).to_list()))


def _way_around(role: str) -> str:
    return (
        "" if role in ("user", "poi", "query") else f"To ignore this column, pass --column {role}="
    )


def ids(table: Table, role: str) -> pl.Series:
    texts = table.text(role)
    table.reject(texts.is_null(), f"no {role}", fix=_way_around(role))
    if (dtype := table.frame[role].dtype).is_float():
        rounded = table.frame[role].abs().fill_nan(None) >= 2 ** (24 if dtype == pl.Float32 else 53)
        table.reject(rounded, f"{role} is a float too large to be exact", role, "Load ids as text.")
    elif texts.str.contains("E+", literal=True).any():
        fix = "Export it again, with that column formatted as text."
        shortened = texts.str.contains(r"^\d[.,]\d+E\+\d+$")
        table.reject(shortened, f"{role} was rounded by a spreadsheet", role, fix)
    return texts


def numbers(table: Table, role: str) -> pl.Series:
    cells = table.frame[role]
    if cells.dtype.is_numeric() or cells.dtype == pl.String:
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            return values.fill_nan(None)
    texts = table.text(role)
    values = texts.str.replace_many(_SPELLINGS).cast(pl.Float64, strict=False).fill_nan(None)
    meant = ~texts.str.to_lowercase().is_in(_NOT_A_NUMBER)
    table.reject(values.is_null() & meant, f"{role} is not a number", role)
    return values


def place_columns(table: Table) -> dict[str, pl.Series]:
    """What each row says about its place."""
    found = {"poi": ids(table, "poi")} | (_positions(table) if "lat" in table.columns else {})
    found |= {role: _label(table, role) for role in LABELS if role in table.columns}
    if "public" in table.columns:
        found["public"] = _words(table, "public", _TRUTHS, pl.Boolean(), "true or false")
    return found


def _label(table: Table, role: str) -> pl.Series:
    texts = table.text(role)
    is_missing = texts.is_in(NO_VALUE).fill_null(False)
    return texts.set(is_missing, None) if is_missing.any() else texts


def _positions(table: Table) -> dict[str, pl.Series]:
    lat, lon = numbers(table, "lat"), numbers(table, "lon")
    # Exports write 0, 0 or -1, -1 or a row of nines when they have no position.
    missing = (lat == lon) & ((lat == 0) | (lat == -1)) | ((lat.abs() == 90) & (lon.abs() == 180))
    if (lat.abs().gt(90) | lon.abs().gt(180)).any():
        missing |= lat.abs().is_in(_PLACEHOLDERS) | lon.abs().is_in(_PLACEHOLDERS)
        off_lat, off_lon = (x.abs().gt(most) & ~missing for x, most in ((lat, 90), (lon, 180)))
        fix = "lat and lon may be swapped; --column lat=NAME --column lon=NAME sets them."
        table.reject(off_lat & lon.abs().le(90) & lat.abs().le(180), SWAPPED, "lat", fix)
        table.reject(off_lat, "lat is beyond 90 degrees", "lat")
        table.reject(off_lon, "lon is beyond 180 degrees", "lon")
    missing = missing.fill_null(True) | lat.is_null() | lon.is_null()
    if missing.any():
        lat, lon = lat.set(missing, None), lon.set(missing, None)
    return {"lat": lat, "lon": lon}


def zones(table: Table) -> dict[str, pl.Series]:
    """A column of minutes or of offsets such as +09:00 as `own_offset`, and names as `zone`."""
    role = "tz_offset_min"
    if role not in table.columns:
        return {}
    texts, found = table.text(role), {}
    minutes = texts.cast(pl.Float64, strict=False).set(
        texts.str.contains(r"^[+-]0\d").fill_null(False), None
    )
    if minutes.null_count() > texts.null_count():
        minutes = minutes.fill_null(offset_minutes(texts))
        is_name = texts.is_in(list(zone_names()))
        found["zone"] = texts.set(~is_name.fill_null(False), None)
        texts = texts.set(is_name | texts.str.to_lowercase().is_in(_NOT_A_NUMBER), None)
    impossible = minutes.abs().gt(LARGEST_OFFSET_MIN) | (minutes % 15).ne(0) | minutes.is_null()
    fix = f"Give minutes east of UTC, such as -300 for New York, or a name. {_way_around(role)}"
    table.reject(impossible & texts.is_not_null(), "no zone has this offset", role, fix)
    return found | {"own_offset": minutes.cast(pl.Int16, strict=False)}


def parts(table: Table) -> pl.Series:
    ids(table, "split")
    return _words(table, "split", PARTS, pl.Int8(), "train, validation or test")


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
