"""Charts of a log, and of its regions. No private place is drawn."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nextpoi.data.arrays import cross_counts
from nextpoi.data.clock import DAY, hour_of, to_iso, weekday_of
from nextpoi.data.log import Log
from nextpoi.reports.charts import COLOURS, Chart, axis, bars, label, labels, of_table, shortened
from nextpoi.studies.region_results import RegionAnalysis
from nextpoi.studies.region_tables import SHORT_REASONS

_MOST_BARS, _MOST_FLOWS = 12, 40
_SHARE = {"tickformat": ".0%", "rangemode": "tozero"}


def log_charts(log: Log) -> Iterator[Chart]:
    local = log.checkins.local_time
    step = DAY * max(1, int(np.ptp(local) // DAY // 90))
    counts = np.bincount((local - (first := local.min() // DAY * DAY)) // step)
    trace = {
        "type": "bar",
        "x": [to_iso(first + n * step)[:10] for n in range(len(counts))],
        "y": counts.tolist(),
    }
    unit = "a day" if step == DAY else f"in {step // DAY} days"
    yield Chart(
        "Over time", [trace], {"xaxis": axis(showgrid=False), "yaxis": axis(f"check-ins {unit}")}
    )

    week = {
        "type": "heatmap",
        "z": cross_counts(weekday_of(local), hour_of(local), 7, 24).tolist(),
        "y": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
        "colorscale": [[0, "#f1f5f9"], [1, "#1d4ed8"]],
        "colorbar": {"thickness": 8, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "xaxis": axis("local hour", dtick=3, showgrid=False),
        "yaxis": axis(autorange="reversed", showgrid=False),
    }
    yield Chart(
        "Through the week",
        [week],
        layout,
        "If the nights are busy, the time zone is probably wrong.",
    )

    sizes = {"users": np.diff(log.starts), "places": log.poi_counts()}
    bins = {name: np.bincount(np.log2(own[own > 0]).astype(int)) for name, own in sizes.items()}
    names = [f"{2**n:,}+" for n in range(max(map(len, bins.values())))]
    traces = [
        {"type": "bar", "name": name, "x": names, "y": (n / n.sum()).tolist()}
        for name, n in bins.items()
    ]
    layout = {"xaxis": axis("check-ins", type="category"), "yaxis": axis() | _SHARE}
    yield Chart("How active users and places are", traces, layout)

    if log.places.has_categories:
        category = log.places.category
        totals = np.bincount(category.codes + 1, log.poi_counts())[1:]
        top = np.argsort(-totals, kind="stable")[:_MOST_BARS]
        yield bars(
            "Commonest categories",
            [*category.vocabulary.take(top)],
            {"": totals[top].tolist()},
            axis("check-ins"),
        )


def region_charts(found: RegionAnalysis) -> Iterator[Chart]:
    tables, share = {table.name: table for table in found.tables()}, axis() | _SHARE
    if any(region.lat is not None for region in found.regions):
        yield _map(found)
    yield of_table(
        "Check-ins in the user's frequent region", tables["stays"], ["in frequent"], share
    )
    if found.category_mix:
        note = "It has no such place, or the category or the place is busier where they went."
        yield of_table(
            "Why people leave it",
            tables["stays"],
            SHORT_REASONS,
            share,
            "stack",
            note,
        )
    yield of_table("Moves that cross regions", tables["crossings"], ["cross"], share)
    note = "F is the user's frequent region, and I any other."
    yield of_table(
        "Kinds of crossing",
        tables["crossings"],
        ["F to I", "I to F", "I to I"],
        share,
        "stack",
        note,
    )
    if "ranks" in tables:
        yield of_table(
            tables["ranks"].title, tables["ranks"], [*tables["ranks"].columns][1:], share, "group"
        )
        yield of_table(
            "Crossings to near and to popular regions",
            tables["crossings"],
            ["2 nearest", "top region", "top 3"],
            share,
        )
    if mix := found.category_mix[:_MOST_BARS]:
        series = {
            "frequent region": [m.frequent for m in mix],
            "others": [m.infrequent for m in mix],
        }
        yield bars("What people do in each", [m.category for m in mix], series, share)._replace(
            wide=True
        )


def _map(found: RegionAnalysis) -> Chart:
    located = {
        r.region: (r.lon, r.lat, r)
        for r in found.regions
        if r.lat is not None and r.lon is not None
    }
    colours = {r.region: COLOURS[n % len(COLOURS)] for n, r in enumerate(found.regions)}
    lat, lon, region = found.public_places
    dots = {"size": 5, "opacity": 0.4, "color": [colours[found.regions[n].region] for n in region]}
    traces: list[dict[str, Any]] = [
        {
            "type": "scatter",
            "mode": "markers",
            "x": lon,
            "y": lat,
            "marker": dots,
            "hoverinfo": "skip",
        }
    ]
    flows = [f for f in found.flows if f.origin in located and f.destination in located][
        :_MOST_FLOWS
    ]
    for flow in flows:
        (x0, y0, _), (x1, y1, _) = located[flow.origin], located[flow.destination]
        # Bent to its right, so that the way back is drawn apart.
        x, y = (x0 + x1) / 2 + (y1 - y0) / 9, (y0 + y1) / 2 - (x1 - x0) / 9
        line = {
            "shape": "spline",
            "width": 0.5 + 7 * flow.moves / flows[0].moves,
            "color": colours[flow.origin],
        }
        text = label(f"{flow.origin} to {flow.destination}: {flow.moves:,} moves")
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "x": [x0, x, x1],
                "y": [y0, y, y1],
                "line": line,
                "opacity": 0.75,
                "hovertext": ["", text, ""],
                "hoverinfo": "text",
            }
        )
    xs, ys, regions = zip(*located.values(), strict=True)
    busiest, are_named = max(r.checkins for r in regions), any(len(r.region) > 3 for r in regions)
    traces.append(
        {
            "type": "scatter",
            "mode": "markers+text",
            "x": xs,
            "y": ys,
            "text": labels(shortened(r.region) for r in regions),
            "textposition": "top center" if are_named else "middle center",
            "textfont": {"color": "#0f172a", "weight": 600},
            "hovertext": labels(
                f"{r.region}: {r.checkins:,} check-ins, {r.pois:,} places" for r in regions
            ),
            "hoverinfo": "text",
            "marker": {
                "size": [
                    (8 if are_named else 22) * (1 + (r.checkins / busiest) ** 0.5) for r in regions
                ],
                "color": "white",
                "opacity": 1,
                "line": {"width": 3, "color": [colours[r.region] for r in regions]},
            },
        }
    )
    stretch = 1 / max(0.1, math.cos(math.radians(float(np.mean(ys)))))
    layout = {
        "xaxis": axis("longitude"),
        "yaxis": axis("latitude", scaleanchor="x", scaleratio=stretch),
        "height": 600,
        "showlegend": False,
    }
    note = "Dots are public places. A line has its origin's colour, and its width is its moves."
    return Chart("Regions and the flows between them", traces, layout, note, wide=True)
