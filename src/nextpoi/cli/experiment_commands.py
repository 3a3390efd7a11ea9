"""`evaluate`, `split`, `study` and `tune`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, LogFiles, LogReading, Training, pairs
from nextpoi.cli.outputs import Outputs
from nextpoi.errors import PartlyFailedError
from nextpoi.files import cache_folder, check_table_path

if TYPE_CHECKING:
    from nextpoi.data.log import Log

Models = Annotated[
    list[str] | None,
    Parameter(help="Names, separated by commas; all; or MODULE:CLASS for your own."),
]
Part = Annotated[
    str | None, Parameter(help="Score validation while you make choices, and test to report.")
]
Seeds = Annotated[int, Parameter(help="How many seeds to average over.")]
_PROTOCOL = Group("Protocol", sort_key=0)


@Parameter(name="*", group=_PROTOCOL)
@dataclass(kw_only=True)
class Splitting:
    protocol: str | None = None
    """timeline, per-user, daily, getnext or given. By default timeline, or given for parts."""
    threshold: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """One of the protocol's as KEY=VALUE, such as min_poi_checkins=30. Repeatable."""
    preset: str | None = None
    """A paper's setting: its model and a city, such as mrhl-nyc or mcmg-calgary."""

    def keywords(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "thresholds": pairs("--threshold", self.threshold),
            "preset": self.preset,
        }

    def read(self, reading: LogReading, files: list[str]) -> "Log":
        from nextpoi.experiments import read_for_preset  # loads NumPy

        return read_for_preset(self.preset, **reading.source(files))


@Parameter(name="*", group=_PROTOCOL)
@dataclass(kw_only=True)
class Running(Splitting):
    new_only: bool = False
    """Score only first visits, with visited places taken out of the candidates."""
    keep: Path | None = None
    """Where finished runs are kept, to go on after a stop. By default ~/.cache/nextpoi."""
    fresh: bool = False
    """Run again what was kept."""

    def keywords(self) -> dict[str, Any]:
        keep = self.keep or cache_folder()
        return super().keywords() | {"new_only": self.new_only, "keep": keep, "fresh": self.fresh}


def _finish(failures: dict[str, str]) -> None:
    if failures:
        raise PartlyFailedError(f"{', '.join(failures)} failed. The other results stand.")


def evaluate(
    files: LogFiles,
    /,
    *,
    model: Models = None,
    part: Part = None,
    seeds: Seeds = 1,
    against: str | None = None,
    ranks: Path | None = None,
    lists: list[Path] | None = None,
    running: Running | None = None,
    outputs: Outputs | None = None,
    training: Training | None = None,
    reading: LogReading | None = None,
) -> None:
    """Score models on check-ins that they have not seen, beside frequent.

    Example: nextpoi evaluate visits.csv --model ranker,mrhl --protocol per-user --report out.html

    Args:
        against: Test every model against this one of them, and not against the best other.
        ranks: Write each target's rank, for every model and seed, to this .csv or .parquet file.
        lists: Score another tool's answers to "nextpoi split": query, poi, and rank or score.
    """
    running, outputs, reading = running or Running(), outputs or Outputs(), reading or LogReading()
    inputs = [*reading.inputs(files), *(lists or ())]
    outputs.check(inputs)
    if ranks:
        check_table_path(ranks, *inputs)
    setup: Any = (
        running.keywords() | (training or Training()).keywords() | {"part": part, "seeds": seeds}
    )
    found = nextpoi.evaluate(
        running.read(reading, files),
        model and ",".join(model),
        against=against,
        lists=lists,
        **setup,
    )
    outputs.show(found, lambda: display.show_evaluation(found))
    if ranks:
        from nextpoi.reading.writing import write_table

        write_table(found.ranks_frame(), ranks)
    _finish(found.failures)


def split(
    files: LogFiles,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="A .parquet or .csv file to write.")],
    as_json: AsJson = False,
    splitting: Splitting | None = None,
    reading: LogReading | None = None,
) -> None:
    """Write a protocol's parts and queries, for another tool to answer.

    Example: nextpoi split visits.csv --protocol per-user -o split.csv
    """
    from nextpoi.reading.writing import write_table  # loads Polars

    splitting, reading = splitting or Splitting(), reading or LogReading()
    check_table_path(output, *reading.inputs(files))
    log = splitting.read(reading, files)
    frame = nextpoi.split(log, **splitting.keywords())
    notes, queries = [*log.source.notes, *write_table(frame, output)], frame["query"].count()
    if as_json:
        display.print_json(
            {"output": str(output), "checkins": len(frame), "queries": queries, "notes": notes}
        )
        return
    display.say(f"Wrote {output}: {len(frame):,} check-ins, of which {queries:,} are queries.")
    display.show_notes(notes)


def study(
    kind: Literal["ablation", "fusion", "sweep", "sparsity", "efficiency", "leak"],
    files: LogFiles,
    /,
    *,
    model: Models = None,
    vary: list[str] | None = None,
    part: Part = None,
    seeds: Seeds = 1,
    running: Running | None = None,
    outputs: Outputs | None = None,
    training: Training | None = None,
    reading: LogReading | None = None,
) -> None:
    """Run one of the papers' experiments, by default on MRHL.

    Example: nextpoi study sweep visits.csv --model mrhl --vary layers=1,2,3 --report out.html

    Args:
        kind: ablation, fusion and sweep take one model; the others take any number.
        vary: For a sweep, KEY=VALUE,VALUE,... Repeatable. A sweep scores validation by default.
    """
    running, outputs, reading = running or Running(), outputs or Outputs(), reading or LogReading()
    outputs.check(reading.inputs(files))
    values = {
        key.replace("-", "_"): text.split(",") for key, text in pairs("--vary", vary or []).items()
    }
    setup: Any = (
        running.keywords() | (training or Training()).keywords() | {"part": part, "seeds": seeds}
    )
    found = nextpoi.study(
        kind, running.read(reading, files), model and ",".join(model), vary=values, **setup
    )
    outputs.show(found)
    _finish(found.failures)


def tune(
    files: LogFiles,
    /,
    *,
    model: Models = None,
    trials: int = 30,
    storage: Annotated[str | None, Parameter(env_var="NEXTPOI_STORAGE")] = None,
    output: Annotated[Path, Parameter(alias="-o")] = Path("tuned.toml"),
    as_json: AsJson = False,
    running: Running | None = None,
    training: Training | None = None,
    reading: LogReading | None = None,
) -> None:
    """Search for a model's best options on the validation part.

    Example: nextpoi tune visits.csv --model mcmg -o tuned.toml

    Args:
        trials: For each model. Options given with --set or --config stay as they are.
        storage: A SQLite file or a postgresql:// URL. Processes that run the same command with the
            same storage share the trials.
        output: The file to write, for --config.
    """
    from nextpoi.studies.tuning import check_config_path  # loads NumPy

    running, reading, training = (
        running or Running(),
        reading or LogReading(),
        training or Training(),
    )
    check_config_path(output, *reading.inputs(files))
    setup: Any = running.keywords() | training.keywords()
    found = nextpoi.tune(
        running.read(reading, files),
        model and ",".join(model),
        trials=trials,
        storage=storage,
        **setup,
    )
    found.save(output)
    if as_json:
        display.print_json({"output": str(output), **found.to_dict()})
    else:
        display.show_result(found)
        display.say(f"Saved {output}. Pass it to train or evaluate with --config.")
    _finish(found.failures)
