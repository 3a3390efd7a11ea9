"""Results as tables, for the terminal, notebooks, reports, CSV, Markdown and LaTeX alike."""

import csv
import html
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextpoi.errors import unknown_name
from nextpoi.files import StrPath, make_folder, replacing

if TYPE_CHECKING:
    import polars as pl

FORMULA = r"^[=+\-@\t\r]"
_IN_LATEX = str.maketrans(
    {c: rf"\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # after the end of a row, these would be its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


def frame_of(columns: Mapping[str, Any]) -> "pl.DataFrame":
    import polars as pl  # only for those who ask for a frame

    return pl.DataFrame(dict(columns), strict=False)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def worded_sizes(counts: Mapping[str, Any]) -> str:
    nouns = {"checkins": "check-in", "users": "user", "pois": "POI"}
    return ", ".join(counted(counts[key], noun) for key, noun in nouns.items())


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@dataclass(frozen=True, repr=False)
class Table:
    """`columns` gives each heading's format for numbers, or "" for text. A cell may be None."""

    name: str
    title: str
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def texts(self) -> list[list[str]]:
        return [
            [
                ""
                if cell is None
                else printable(cell if isinstance(cell, str) else format(cell, spec))
                for cell, spec in zip(row, self.columns.values(), strict=True)
            ]
            for row in self.rows
        ]

    def to_frame(self) -> "pl.DataFrame":
        return frame_of(
            {name: [row[i] for row in self.rows] for i, name in enumerate(self.columns)}
        )

    def to_csv(self) -> str:
        """With numbers in full, and an apostrophe before text that would run as a formula."""

        def safe(cell: Any) -> Any:
            return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell

        csv.writer(text := io.StringIO()).writerows(
            map(safe, row) for row in (self.columns, *self.rows)
        )
        return text.getvalue()

    def to_markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return (
                "| "
                + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", c) for c in cells)
                + " |\n"
            )

        rule = "|" + "".join("---:|" if spec else "---|" for spec in self.columns.values()) + "\n"
        return line([*map(printable, self.columns)]) + rule + "".join(map(line, self.texts()))

    def to_latex(self) -> str:
        """A tabular that needs the booktabs package."""
        head, *body = (
            " & ".join(cell.translate(_IN_LATEX) for cell in row) + r" \\"
            for row in ([*map(printable, self.columns)], *self.texts())
        )
        alignment = "".join("r" if spec else "l" for spec in self.columns.values())
        lines = rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body
        return "\n".join((*lines, r"\bottomrule", r"\end{tabular}", ""))

    def to_html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            sides = ("right" if spec else "left" for spec in self.columns.values())
            return "".join(
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )

        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self.texts())
        head = line("th", [*self.columns])
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"

    def _repr_html_(self) -> str:
        title, note = html.escape(self.title), html.escape(self.note)
        return f"<p><b>{title}</b></p>{self.to_html()}<p>{note}</p>"

    def __repr__(self) -> str:
        rows = [[*self.columns], *self.texts()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = [">" if spec else "<" for spec in self.columns.values()]
        lines = (
            "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True))
            for row in rows
        )
        return "\n".join((self.title, *lines, self.note)).rstrip()


class Tabular(ABC):
    """A result that shows as tables. The first is its main one."""

    notes: list[str]

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    def to_frame(self, name: str | None = None) -> "pl.DataFrame":
        """The main table, or the one with this name."""
        by_name = {table.name: table for table in self.tables()}
        if name is not None and name not in by_name:
            raise unknown_name("table", name, by_name)
        return by_name[name or next(iter(by_name))].to_frame()

    def write_tables(self, folder: StrPath) -> list[Path]:
        """Each table as CSV, Markdown and LaTeX."""
        written, target = [], make_folder(folder)
        for table in self.tables():
            for suffix, text in {
                "csv": table.to_csv(),
                "md": table.to_markdown(),
                "tex": table.to_latex(),
            }.items():
                written.append(target / f"{table.name}.{suffix}")
                with replacing(written[-1]) as draft:
                    draft.write_text(text, encoding="utf-8", newline="")
        return written

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self.tables())

    def __repr__(self) -> str:
        main, *others = self.tables()
        names = ", ".join(table.name for table in others)
        return repr(main) + f"\nOther tables, for to_frame(name): {names}" * bool(others)
