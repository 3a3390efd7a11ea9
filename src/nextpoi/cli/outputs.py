"""Where a command's result goes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson
from nextpoi.errors import OptionError
from nextpoi.files import make_folder
from nextpoi.progress import Progress
from nextpoi.tables import Tabular


@Parameter(name="*", group=Group("Output", sort_key=3))
@dataclass(kw_only=True)
class Outputs:
    as_json: AsJson = False
    report: Path | None = None
    """Write charts and tables as one .html page, which opens offline."""
    tables: Path | None = None
    """Write each table into this folder as CSV, Markdown and LaTeX."""

    def check(self, inputs: list[Path | None]) -> None:
        """Before any long work."""
        if self.report:
            from nextpoi.reports.page import check_report_path  # loads Plotly

            check_report_path(self.report, *inputs)
        if self.tables and self.tables.suffix.lower() in (".csv", ".xlsx", ".md", ".tex"):
            raise OptionError(f"--tables takes a folder, not a file such as {self.tables}.")
        if self.tables:
            make_folder(self.tables, *inputs)

    def show(self, result: Tabular, in_words: Callable[[], None] | None = None) -> None:
        if self.as_json:
            display.print_json(result.to_dict())
        elif in_words:
            in_words()
        else:
            display.show_result(result)
        if self.report:
            nextpoi.report(result, self.report)
            Progress(show=True).say(f"Wrote {self.report}")
        if self.tables:
            Progress(show=True).say(
                f"Wrote {len(result.write_tables(self.tables))} files in {self.tables}"
            )
