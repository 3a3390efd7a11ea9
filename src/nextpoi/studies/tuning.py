"""What tuning found, and the file of options that it writes."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nextpoi.errors import FileError
from nextpoi.evaluation.tabulation import failures
from nextpoi.files import StrPath, check_writable, replacing
from nextpoi.tables import Table, Tabular

_MARK = "# Chosen by nextpoi tune"


@dataclass(frozen=True)
class Trial:
    """`ndcg` is that of its best epoch. A `pruned` one was stopped for lagging behind others."""

    options: dict[str, Any]
    ndcg: float
    seconds: float
    pruned: bool
    error: str | None = None


@dataclass(frozen=True, repr=False)
class Tuning(Tabular):
    """Each model's trials. The first has its options as they were."""

    protocol: str
    fingerprint: str
    trials: dict[str, list[Trial]]
    failures: dict[str, str]
    notes: list[str]

    def best_trial(self, model: str) -> Trial:
        return max(self.trials[model], key=lambda trial: (not trial.pruned, trial.ndcg))

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """The best, as `train` and `evaluate` take them."""
        return {model: self.best_trial(model).options for model in self.trials}

    def save(self, path: StrPath) -> None:
        """As TOML, for `--config`. An earlier file's tables for other models are kept."""
        target, lines = check_config_path(path), []
        for model, options in self.options.items():
            ndcg = self.best_trial(model).ndcg
            lines += [
                f"[{json.dumps(model)}]",
                f"# Validation NDCG@10 {ndcg:.4f} on split {self.fingerprint}",
            ]
            lines += [
                *(
                    f"{key} = {json.dumps(value)}"
                    for key, value in options.items()
                    if value is not None
                ),
                "",
            ]
        head, *earlier = re.split(
            r"(?m)^(?=\[)", target.read_text("utf-8") if target.exists() else ""
        )
        kept = [
            table for table in earlier if table.partition("]")[0].strip('[" ') not in self.trials
        ]
        with replacing(path) as draft:
            draft.write_text(
                "".join(
                    [head or f"{_MARK}\n\n", *(f"{t.rstrip()}\n\n" for t in kept), "\n".join(lines)]
                ),
                encoding="utf-8",
            )

    def tables(self) -> list[Table]:
        columns = {
            "model": "",
            "trials": "d",
            "pruned": "d",
            "failed": "d",
            "before": ".4f",
            "best": ".4f",
            "options": "",
        }
        rows = [
            [
                model,
                len(trials),
                sum(trial.pruned and not trial.error for trial in trials),
                sum(bool(trial.error) for trial in trials),
                trials[0].ndcg,
                self.best_trial(model).ndcg,
                " ".join(f"{key}={value}" for key, value in self.options[model].items())
                or "the defaults",
            ]
            for model, trials in self.trials.items()
        ]
        note = (
            "The best of many trials runs high. For a score to report, evaluate on the test part."
        )
        tables = Table("tuning", "Validation NDCG@10", columns, rows, note), failures(self.failures)
        return [table for table in tables if table.rows]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"options": self.options}


def check_config_path(path: StrPath, *inputs: StrPath | None) -> Path:
    target = check_writable(path, *inputs)
    if target.exists() and target.stat().st_size:
        with target.open("rb") as stream:
            if stream.read(len(_MARK)) != _MARK.encode():
                raise FileError(f"{path} exists and is not from nextpoi tune. Choose another name.")
    return target
