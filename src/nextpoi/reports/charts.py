"""The few kinds of chart that reports use, as Plotly's JSON."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from nextpoi.tables import Table, printable

COLOURS = [
    "#2563eb",
    "#ea580c",
    "#059669",
    "#9333ea",
    "#dc2626",
    "#0891b2",
    "#ca8a04",
    "#db2777",
    "#65a30d",
    "#475569",
]
MUTED = "#94a3b8"


class Chart(NamedTuple):
    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    note: str = ""
    wide: bool = False


def label(text: object) -> str:
    """Plotly reads some tags, and `%{...}`, in its labels."""
    return html.escape(printable(str(text)), quote=False).replace("%{", "%&#123;")


def labels(texts: Iterable[object]) -> list[str]:
    return [*map(label, texts)]


def shortened(text: str) -> str:
    return text if len(text) <= 28 else text[:27] + "…"


def axis(title: str = "", **more: Any) -> dict[str, Any]:
    return {
        "title": {"text": label(title), "standoff": 8},
        "automargin": True,
        "gridcolor": "#eef1f5",
        "zeroline": False,
        "linecolor": "#cbd5e1",
        **more,
    }


def rows_layout(names: Sequence[object], x: dict[str, Any], row_height: int = 26) -> dict[str, Any]:
    """One name to a row, from the top. Rows go by number, so long names can be cut short."""
    y = axis(
        tickvals=[*range(len(names))],
        ticktext=labels(shortened(str(name)) for name in names),
        range=[len(names) - 0.4, -0.6],
        showgrid=False,
        ticklabelstandoff=6,
    )
    return {"xaxis": x, "yaxis": y, "height": max(200, 110 + row_height * len(names))}


def bars(
    title: str,
    names: Sequence[object],
    series: Mapping[str, Sequence[Any]],
    x: dict[str, Any],
    note: str = "",
) -> Chart:
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label(name),
            "x": [*values],
            "y": [*range(len(names))],
            "hovertext": labels(names),
            "hoverinfo": "text+x",
        }
        for name, values in series.items()
    ]
    layout = rows_layout(names, x, 14 + 10 * len(series)) | {
        "showlegend": len(series) > 1,
        "bargap": 0.3,
    }
    return Chart(title, traces, layout, note)


def columns_of(table: Table) -> dict[str, list[Any]]:
    return {name: [row[i] for row in table.rows] for i, name in enumerate(table.columns)}


def of_table(
    title: str,
    table: Table,
    series: Sequence[str],
    y: dict[str, Any],
    kind: str = "lines",
    note: str = "",
) -> Chart:
    """Some columns against the first, as `lines`, `group` or `stack`."""
    values, across = columns_of(table), next(iter(table.columns))
    style = (
        {"type": "scatter", "mode": "lines+markers", "marker": {"size": 5}}
        if kind == "lines"
        else {"type": "bar"}
    )
    x = values[across] if table.columns[across] else labels(values[across])
    traces = [style | {"name": label(name), "x": x, "y": values[name]} for name in series]
    own = axis(across, showgrid=False, type="linear" if table.columns[across] else "category")
    layout = {"xaxis": own, "yaxis": y, "showlegend": len(series) > 1, "hovermode": "x unified"}
    return Chart(title, traces, layout | ({} if kind == "lines" else {"barmode": kind}), note)
