"""`inspect`, `regions`, `convert` and `simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, LogFiles, LogReading, Seed
from nextpoi.cli.outputs import Outputs
from nextpoi.files import check_table_path
from nextpoi.progress import Progress
from nextpoi.tables import worded_sizes

if TYPE_CHECKING:
    from nextpoi.data.log import Log

Output = Annotated[Path, Parameter(alias="-o", help="A .parquet or .csv file to write.")]


def inspect(
    files: LogFiles, /, *, outputs: Outputs | None = None, reading: LogReading | None = None
) -> None:
    """Show what was understood of a log, and what was set aside.

    Example: nextpoi inspect visits.csv --column poi=venue
    """
    outputs, reading = outputs or Outputs(), reading or LogReading()
    outputs.check(reading.inputs(files))
    outputs.show(nextpoi.inspect(reading.read(files)))


def regions(
    files: LogFiles,
    /,
    *,
    regions: int | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    outputs: Outputs | None = None,
    reading: LogReading | None = None,
) -> None:
    """Show a log's regions, how people move between them, and why.

    Example: nextpoi regions visits.csv --regions 6 --report regions.html

    Args:
        regions: Cluster the places into this many. By default the log's own regions, which
            --column region=NAME names, or else 9.
        output: Write each place's region to this .csv or .parquet file, private places included.
    """
    outputs, reading = outputs or Outputs(), reading or LogReading()
    outputs.check(reading.inputs(files))
    if output:
        check_table_path(output, *reading.inputs(files))
    outputs.show(found := nextpoi.regions(reading.read(files), regions))
    if output:
        from nextpoi.reading.writing import write_table  # loads Polars

        for line in (*write_table(found.pois_frame(), output), f"Wrote {output}"):
            Progress(show=True).say(line)


def convert(
    files: LogFiles,
    /,
    *,
    output: Output,
    as_json: AsJson = False,
    reading: LogReading | None = None,
) -> None:
    """Write a log as a clean table, with plain columns and times in UTC.

    Example: nextpoi convert visits.csv -o visits.parquet --timezone Asia/Tokyo
    """
    reading = reading or LogReading()
    check_table_path(output, *reading.inputs(files))
    _write(reading.read(files), output, as_json)


def simulate(
    *,
    output: Output,
    checkins: int = 30_000,
    users: int | None = None,
    pois: int | None = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Write a year of check-ins from a simulated city.

    Example: nextpoi simulate -o city.parquet --checkins 100000

    Args:
        checkins: How many rows.
        users: By default, one for every 100 check-ins.
        pois: By default, one for every 25 check-ins.
    """
    check_table_path(output)
    _write(nextpoi.simulate(checkins, users, pois, seed), output, as_json)


def _write(log: "Log", output: Path, as_json: bool) -> None:
    notes = [*log.source.notes, *nextpoi.write(log, output)]
    if as_json:
        display.print_json({"output": str(output), **log.sizes(), "notes": notes})
        return
    display.say(f"Wrote {output}: {worded_sizes(log.sizes())}")
    display.show_notes(notes)
