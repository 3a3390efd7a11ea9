"""What a study found."""

from dataclasses import dataclass, field
from typing import Any

from nextpoi.evaluation.results import Evaluation
from nextpoi.tables import Table, Tabular


@dataclass(frozen=True, repr=False)
class Study(Tabular):
    """`findings` are its own tables, and `evaluation` holds the runs behind them in full."""

    kind: str
    model: str
    evaluation: Evaluation
    findings: list[Table]
    own_notes: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [*self.own_notes, *self.evaluation.all_notes()]

    @property
    def failures(self) -> dict[str, str]:
        return self.evaluation.failures

    def tables(self) -> list[Table]:
        wanted = {"deviations", "failures"}
        wanted |= {"leaderboard", "significance"} if self.kind != "leak" else set()
        wanted |= set() if self.findings else {"revisits"}
        return [*self.findings, *(t for t in self.evaluation.tables() if t.name in wanted)]

    def to_dict(self) -> dict[str, Any]:
        findings = {
            table.name: [dict(zip(table.columns, row, strict=True)) for row in table.rows]
            for table in self.findings
        }
        own = {"study": self.kind, "model": self.model, "findings": findings, "notes": self.notes}
        return self.evaluation.to_dict() | own
