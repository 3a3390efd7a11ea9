"""What was understood of a log."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nextpoi.data.log import Log
from nextpoi.tables import Table, Tabular, worded_sizes


@dataclass(frozen=True, repr=False)
class Inspection(Tabular):
    log: Log

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self.log.summary()

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return self.summary["notes"]

    def to_dict(self) -> dict[str, Any]:
        return self.summary

    def tables(self) -> list[Table]:
        found, source = self.summary, self.log.source
        facts = [
            *([key.replace("_", " "), value] for key, value in source.details.items()),
            ["first", found["first"]],
            ["last", found["last"]],
            ["commonest zone", found["commonest_zone"]],
            ["revisits", f"{found['revisit_share']:.0%}"],
            ["duplicates", f"{found['duplicates']:,}"],
            ["categories", f"{found['categories']:,}"],
            ["POIs without coordinates", f"{found['pois_without_coordinates']:,}"],
            ["rows set aside", f"{sum(source.set_aside.values()):,}"],
        ]
        tables = [
            Table("facts", worded_sizes(found), {"fact": "", "value": ""}, facts),
            Table("columns", "Columns", {"role": "", "column": ""}, [*source.columns.items()]),
            Table(
                "set-aside", "Set aside", {"reason": "", "rows": ","}, [*source.set_aside.items()]
            ),
        ]
        return [table for table in tables if table.rows]
