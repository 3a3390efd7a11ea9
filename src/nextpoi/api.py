"""The Python calls. Wherever they take a log, a path or a data frame will do."""

from collections.abc import Mapping
from typing import Any

from nextpoi.data.log import Log
from nextpoi.errors import DataError
from nextpoi.evaluation.fitting import Settings
from nextpoi.files import StrPath
from nextpoi.models.contract import Model
from nextpoi.models.registry import DEFAULT_MODEL, make_models
from nextpoi.progress import Progress
from nextpoi.ranking.private import MIN_VISITORS
from nextpoi.reading.checkins import read_log
from nextpoi.reading.options import ReadOptions
from nextpoi.reading.writing import log_to_frame, write_table
from nextpoi.recommender.recommender import Recommender
from nextpoi.recommender.training import TrainSettings, train_on_everything
from nextpoi.shelf import Shelf
from nextpoi.studies.inspection import Inspection
from nextpoi.studies.region_results import RegionAnalysis
from nextpoi.studies.regions import RegionOptions, analyse_regions


def read(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    pois: Any = None,
    timezone: str | None = None,
    utc: bool = False,
    time_format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_bad_rows: bool = False,
    drop_duplicates: bool = False,
) -> Log:
    """Read check-ins. `inspect` tells what was understood and assumed.

    Args:
        source: A file (text, JSON, Parquet or xlsx, perhaps compressed), `-` for standard input,
            a pandas or polars frame, or a list of dicts. Or several files or frames, or ready-made
            parts, as in `{"train": ..., "validation": ..., "test": ...}`.
        columns: Role to column name, such as `{"poi": "venue"}`, where the names are not plain.
        pois: A table of places, as a file or a frame.
        timezone: Where the check-ins happened, such as `Asia/Tokyo`, if the data has no offsets.
        utc: Times without a zone are UTC, not local.
        time_format: `day-first`, `month-first` or a strftime pattern, if the times do not say.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        sheet: Which sheet of a workbook, if several hold check-ins.
        skip_bad_rows: Set aside the rows that cannot be used, rather than refuse the table.
        drop_duplicates: Keep one of the rows that share a user, place and instant.
    """
    options = ReadOptions(
        columns=columns or {},
        timezone=timezone,
        utc=utc,
        time_format=time_format,
        encoding=encoding,
        sheet=sheet,
        skip_bad_rows=skip_bad_rows,
        drop_duplicates=drop_duplicates,
    )
    try:
        return read_log(source, options, pois)
    except DataError as error:
        if " --" in str(error):
            error.add_note(
                'In Python, those are keywords of nextpoi.read: columns={"poi": "NAME"}.'
            )
        raise


def inspect(log: Any) -> Inspection:
    """What was understood of a log, what was assumed, and what was set aside."""
    return Inspection(_as_log(log))


def write(log: Any, path: StrPath) -> list[str]:
    """Write a log as Parquet or CSV, in the plain columns. Returns notes on anything changed."""
    return write_table(log_to_frame(_as_log(log)), path)


def train(
    log: Any,
    model: str | Model = DEFAULT_MODEL,
    *,
    options: Mapping[str, Any] | None = None,
    time_given: bool = False,
    min_visitors: int = MIN_VISITORS,
    seed: int = 0,
    device: str = "auto",
    keep: StrPath | None = None,
    progress: bool = True,
) -> Recommender:
    """Train a model on the whole log.

    Args:
        log: What `read` returns, or anything that it reads without options.
        model: A name, or an instance such as `MRHL(layers=2)`, which is copied.
        options: The model's options, such as `{"epochs": 3}`.
        time_given: Train for requests that say when the next check-in happens. The ranker
            always learns both kinds.
        min_visitors: A place with fewer visitors is offered only to them; 0 makes all public.
        seed: One seed on one machine gives one result.
        device: `auto`, `cpu` or `cuda`.
        keep: A folder for checkpoints, from which the same call goes on after a stop.
        progress: Show progress and notes on standard error.
    """
    [fresh] = make_models([model], options)
    settings = TrainSettings(
        seed=seed, device=device, time_given=time_given, min_visitors=min_visitors
    )
    return train_on_everything(fresh, _as_log(log), settings, Shelf(keep, Progress(progress)))


def regions(log: Any, regions: int | None = None) -> RegionAnalysis:
    """Find a log's regions, how people move between them, and why.

    Args:
        log: What `read` returns, or anything that it reads without options.
        regions: Cluster the places into this many. By default the log's own regions, or else 9.
    """
    return analyse_regions(_as_log(log), RegionOptions(regions=regions))


def report(result: Any, path: StrPath) -> None:
    """Write one offline page of what `inspect`, `evaluate`, `study` or `regions` returns."""
    from nextpoi.reports.page import write_report  # needs the `report` extra

    write_report(inspect(result) if isinstance(result, Log) else result, path)


def load(
    path: StrPath, *, model: Model | type[Model] | None = None, device: str = "auto"
) -> Recommender:
    """Open a saved model. If it is one of your own, pass its class or an instance as `model`."""
    return Recommender.load(path, Settings(device=device).device, model)


def _as_log(source: Any) -> Log:
    return source if isinstance(source, Log) else read(source)
