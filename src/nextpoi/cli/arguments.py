"""Options that several commands share."""

import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import nextpoi
from nextpoi.errors import FileError, OptionError

if TYPE_CHECKING:
    from nextpoi.data.log import Log

LogFiles = Annotated[
    list[str],
    Parameter(
        name="FILE",
        help="Check-ins, as CSV, JSON, Parquet or xlsx, perhaps compressed; a live store; or - for "
        "standard input.",
    ),
]
ModelFile = Annotated[Path, Parameter(help='A file from "nextpoi train".')]
AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON document.")]
Seed = Annotated[int, Parameter(help="One seed on one machine gives one result.")]
Device = Annotated[str, Parameter(help="auto, cpu or cuda.")]
_READING = Group("Reading", sort_key=2)


def pairs(option: str, items: list[str]) -> dict[str, str]:
    split = [item.partition("=") for item in items]
    for key, equals, _ in split:
        if not equals:
            raise OptionError(f"{option} {key} needs a value. Write it as {option} KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in split}


@Parameter(name="*", group=_READING)
@dataclass(kw_only=True)
class Reading:
    column: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """ROLE=NAME, such as poi=venue, where a column's name is not its role. Repeatable."""
    timezone: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Where the check-ins happened, such as Asia/Tokyo. By default, found from coordinates."""
    utc: bool = False
    """Times without a zone are UTC, not local."""
    time_format: str | None = None
    """day-first, month-first or a pattern such as "%d/%m/%Y %H:%M", if the times do not say."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252."""
    sheet: str | None = None
    """Which sheet of a workbook, if several hold check-ins."""
    skip_bad_rows: bool = False
    """Set aside rows that cannot be used, rather than stop."""
    drop_duplicates: bool = False
    """Keep one of the rows that share a user, place and instant."""

    def keywords(self) -> dict[str, Any]:
        values = asdict(self)
        return {"columns": pairs("--column", values.pop("column")), **values}


@Parameter(name="*", group=_READING)
@dataclass(kw_only=True)
class LogReading(Reading):
    pois: Path | None = None
    """A table of places: poi, lat, lon, category, name, region, public."""
    validation: Path | None = None
    """A ready-made validation part. FILE is then the training part."""
    test: Path | None = None
    """Likewise, a test part."""

    def inputs(self, files: list[str]) -> list[Path | None]:
        return [*map(Path, files), self.pois, self.validation, self.test]

    def source(self, files: list[str]) -> dict[str, Any]:
        """All that `nextpoi.read` takes."""
        keywords = self.keywords()
        parts = {part: path for part in ("validation", "test") if (path := keywords.pop(part))}
        return {"source": {"train": files, **parts} if parts else files, **keywords}

    def read(self, files: list[str]) -> "Log":
        return nextpoi.read(**self.source(files))


@Parameter(name="*", group=Group("Training", sort_key=1))
@dataclass(kw_only=True)
class Training:
    set: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """A model option as KEY=VALUE or MODEL.KEY=VALUE, repeatable. See: nextpoi models."""
    config: Path | None = None
    """A TOML file of model options, at the top or under [MODEL]. --set overrides it."""
    time_given: bool = False
    """Tell the model when the next check-in happens."""
    seed: Seed = 0
    device: Device = "auto"

    def keywords(self) -> dict[str, Any]:
        options = self._read_config()
        for name, value in sorted(pairs("--set", self.set).items(), key=lambda kv: "." in kv[0]):
            model, _, key = name.replace("-", "_").rpartition(".")
            if not model:
                for table in options.values():
                    if isinstance(table, dict):
                        table.pop(key, None)
            table = options.setdefault(name[: len(model)], {}) if model else options
            if not isinstance(table, dict):
                raise OptionError(f"--set {name}: {model} is not a model. Write MODEL.KEY=VALUE.")
            table[key] = value
        return {
            "options": options,
            "time_given": self.time_given,
            "seed": self.seed,
            "device": self.device,
        }

    def _read_config(self) -> dict[str, Any]:
        if self.config is None:
            return {}
        try:
            return tomllib.loads(self.config.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise FileError(
                f"Cannot read {self.config}: {error.strerror}. Check the path."
            ) from error
        except ValueError as error:
            raise OptionError(
                f"{self.config} is not TOML: {error}. Write lines such as epochs = 3."
            ) from error
