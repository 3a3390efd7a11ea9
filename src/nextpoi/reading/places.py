"""One position, category and name for each place, from rows that may disagree."""

from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.arrays import Ints, blocks
from nextpoi.data.places import LABELS, Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.errors import DataError
from nextpoi.ranking.private import is_home
from nextpoi.reading.fields import place_columns, to_labels
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.roles import PLACE_NAMES, PLACE_TABLE_NAMES, Roles, plain_name
from nextpoi.reading.rows import Account
from nextpoi.reading.sources import open_table
from nextpoi.reading.zones import zones_at

_SCHEMA = pl.Schema(
    {"poi": pl.String, "lat": pl.Float64, "lon": pl.Float64, "public": pl.Boolean}
    | dict.fromkeys(LABELS, pl.String)
)
_PLACES_TO_JUDGE_SWAP = 200


def read_place_table(tables: list[Any], options: ReadOptions, account: Account) -> pl.DataFrame:
    """A `--column` for a place's role may name a column of either table."""
    matched = [
        role
        for role in PLACE_NAMES
        if plain_name(options.columns.get(role, ""))
        in ("", *map(plain_name, account.columns.get(role, ())))
    ]
    roles = Roles(PLACE_TABLE_NAMES, ("poi",), options.columns, tuple(matched))
    options = options.model_copy(update={"sheet": None})
    opened = (open_table(table, roles, options, "the table of places") for table in tables)
    return _whole(*(account.gather(one, place_columns) for one in opened))


def _whole(*frames: pl.DataFrame) -> pl.DataFrame:
    """With every column that a place can have, as plain text or numbers."""
    plain = (frame.cast({pl.Categorical: pl.String}) for frame in frames)
    return pl.concat([_SCHEMA.to_frame(), *plain], how="diagonal")


def settle_places(
    rows: pl.DataFrame, poi: Labels, clock: Ints, listed: pl.DataFrame | None, notes: list[str]
) -> Places:
    """A place takes each value from the table of places, else from its earliest row with one.

    A home is the exception: whichever row calls a place one decides its category.
    """
    ids = pl.Series("poi", list(poi.vocabulary), pl.String)
    columns = rows.select(role for role in _SCHEMA if role in rows and role != "poi")
    earliest = _earliest_rows(poi.codes, clock, len(ids))
    settled = _whole(
        ids.to_frame().with_columns(
            _first_values(column, poi, clock) if column.has_nulls() else column.gather(earliest)
            for column in columns
        )
    )
    if "region" in rows:
        notes += _notes_on_regions(rows.select("poi", "region").drop_nulls().unique()["poi"])
    homes = _home_categories(rows)
    if listed is not None:
        entries = _entries(listed)
        settled = settled.update(entries, on="poi", maintain_order="left")
        homes = pl.concat([_home_categories(listed), homes]).unique("poi", keep="first")
        if not any(entries.drop("poi").count().row(0)):
            notes.append(
                "The table of places adds nothing. Name its columns, as with --column lat=NAME "
                "--column lon=NAME --column category=NAME."
            )
        if unlisted := (~ids.is_in(entries["poi"].implode())).sum():
            notes.append(f"{unlisted:,} of {len(ids):,} places are not in the table of places.")
    settled = settled.update(homes, on="poi", maintain_order="left") if len(homes) else settled
    return _to_places(settled, poi.vocabulary)


def _notes_on_regions(pois: pl.Series) -> list[str]:
    """`pois` has an entry for each region of each place."""
    several = pois.filter(pois.is_duplicated()).n_unique()
    note = (
        f"{several:,} places are in several regions, and each takes its earliest. A region must "
        "describe the place, not the user or the visit."
    )
    return [note] * bool(several)


def check_not_swapped(source: str, places: Places) -> None:
    """Within 90 degrees, a swap shows only in that nearly every place is at sea or on the ice."""
    located = np.flatnonzero(np.abs(places.lon) <= 90)
    if len(located) < max(5, 0.9 * np.isfinite(places.lon).sum()):
        return
    sample = located[:: -(-len(located) // _PLACES_TO_JUDGE_SWAP)]
    lat, lon = places.lat[sample].tolist(), places.lon[sample].tolist()

    def on_land(lats: list[float], lons: list[float]) -> float:
        zones = zones_at(lats, lons)
        return float(np.mean([not (z or "Etc").startswith(("Etc", "Antarctica")) for z in zones]))

    if on_land(lat, lon) < 0.1 and on_land(lon, lat) > 0.9:
        raise DataError(
            f"{source}: lat and lon look swapped. As they stand, the places lie at sea or in "
            f"Antarctica, such as {lat[0]}, {lon[0]}. Say which is which, even if they are right, "
            "with --column lat=NAME --column lon=NAME."
        )


def corrections(listed: pl.DataFrame, known: Places) -> Places:
    """A table of places on its own. Where it does not say whether one is public, `known` does."""
    entries = _entries(listed).update(_home_categories(listed), on="poi", maintain_order="left")
    ids = Vocabulary(entries["poi"])
    as_known = pl.Series(np.append(known.marked_public, False)[known.ids.numbers(ids)])
    return _to_places(entries.with_columns(pl.col("public").fill_null(as_known)), ids)


def _entries(listed: pl.DataFrame) -> pl.DataFrame:
    return listed.group_by("poi", maintain_order=True).agg(pl.all().drop_nulls().first())


def _to_places(settled: pl.DataFrame, ids: Vocabulary) -> Places:
    return Places(
        ids=ids,
        lat=settled["lat"].to_numpy(),
        lon=settled["lon"].to_numpy(),
        marked_public=settled["public"].fill_null(False).to_numpy(),
        **{label: to_labels(settled[label].str.normalize("NFC")) for label in LABELS},
    )


def _home_categories(rows: pl.DataFrame) -> pl.DataFrame:
    names = rows["category"].unique().drop_nulls() if "category" in rows else ()
    if not (homes := [name for name in names if is_home(name)]):
        return _SCHEMA.to_frame().select("poi", "category")
    at_home = rows.select("poi", "category").filter(pl.col("category").is_in(homes))
    return at_home.unique("poi", keep="first").cast(pl.String)


def _earliest_rows(poi: Ints, clock: Ints, places: int) -> Ints:
    """Each place's, or else the number of rows."""
    soonest, first = np.full(places, np.iinfo(np.int64).max), np.full(places, len(poi))
    np.minimum.at(soonest, poi, clock)
    for block in blocks(len(poi)):
        rows = block.start + np.flatnonzero(clock[block] == soonest[poi[block]])
        np.minimum.at(first, poi[rows], rows)
    return first


def _first_values(column: pl.Series, poi: Labels, clock: Ints) -> pl.Series:
    has_value = column.is_not_null().to_numpy()
    first = _earliest_rows(poi.codes[has_value], clock[has_value], len(poi.vocabulary))
    return column.drop_nulls().extend_constant(None, 1).gather(first)
