"""One position, category and name for each place, from rows that may disagree."""

from typing import Any

import numpy as np
import polars as pl

from nextpoi.data.arrays import Ints
from nextpoi.data.places import LABELS, Places
from nextpoi.data.vocabulary import Labels, Vocabulary
from nextpoi.ranking.private import is_home
from nextpoi.reading.fields import place_columns, to_labels
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.roles import PLACE_NAMES, PLACE_TABLE_NAMES, Roles, plain_name
from nextpoi.reading.sources import open_table
from nextpoi.reading.table import Table


def read_place_table(source: Any, options: ReadOptions, checkins: Table) -> pl.DataFrame:
    """A `--column` for a place's role may name a column of either table."""
    unmatched = {
        role
        for role, name in options.columns.items()
        if plain_name(name) != plain_name(checkins.columns.get(role, ""))
    }
    roles = Roles(
        PLACE_TABLE_NAMES, ("poi",), options.columns, tuple(PLACE_NAMES.keys() - unmatched)
    )
    table = open_table(source, roles, options.encoding, "the table of places")
    rows = place_columns(table).filter(table.usable_rows(options.skip_bad_rows))
    checkins.notes += table.notes
    return rows


def settle_places(
    rows: pl.DataFrame, poi: Labels, time: Ints, listed: pl.DataFrame | None, notes: list[str]
) -> Places:
    """A place takes each value from the table of places, else from its earliest row with one.

    A home is the exception: whichever row calls a place one decides its category.
    """
    ids = pl.Series("poi", list(poi.vocabulary), pl.String)
    oldest_first = np.argsort(time, kind="stable")
    settled = ids.to_frame().with_columns(
        _first_values(column, poi, oldest_first) for column in rows.drop("poi")
    )
    if listed is not None:
        entries = _entries(listed)
        settled = settled.update(entries, on="poi", maintain_order="left")
        if unlisted := (~ids.is_in(entries["poi"].implode())).sum():
            notes.append(f"{unlisted:,} of {len(ids):,} places are not in the table of places.")
    homes = _home_categories(rows if listed is None else pl.concat([listed, rows]))
    settled = settled.update(homes, on="poi", maintain_order="left") if len(homes) else settled
    return _to_places(settled, poi.vocabulary)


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
    homes = [name for name in rows["category"].drop_nulls().unique() if is_home(name)]
    at_home = rows.select("poi", "category").filter(pl.col("category").is_in(homes))
    return at_home.unique("poi", keep="first")


def _first_values(column: pl.Series, poi: Labels, order: Ints) -> pl.Series:
    if column.null_count() == len(column):
        return column.head(len(poi.vocabulary))
    if column.has_nulls():
        order = order[column.is_not_null().to_numpy()[order]]
    first = np.full(len(poi.vocabulary), len(order))
    np.minimum.at(first, poi.codes[order], np.arange(len(order)))
    return column.gather(pl.Series(order).extend_constant(None, 1).gather(first))
