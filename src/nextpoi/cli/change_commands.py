"""`update`, `forget` and `share`, which rewrite a model file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, LogFiles, LogReading, ModelFile
from nextpoi.files import one_writer
from nextpoi.tables import worded_sizes

if TYPE_CHECKING:
    from nextpoi.recommender.recommender import Recommender

Copy = Annotated[Path | None, Parameter(alias="-o", help="Write here, and leave MODEL as it is.")]


def update(
    model: ModelFile,
    files: LogFiles,
    /,
    *,
    output: Copy = None,
    as_json: AsJson = False,
    reading: LogReading | None = None,
) -> None:
    """Take new check-ins, users and places into a model, without retraining.

    Example: nextpoi update city.nextpoi today.csv
    """
    reading = reading or LogReading()
    with _rewriting(model, output, *reading.inputs(files)) as recommender:
        keywords = reading.source(files)
        done = recommender.update(keywords.pop("source"), **keywords)
    summary = (
        f"Added {done.added_checkins:,} check-ins, {done.new_users:,} users and {done.new_pois:,} "
        f"POIs; {done.already_held:,} check-ins were there already."
    )
    _report(summary, done.to_dict(), recommender, output or model, as_json)


def forget(
    model: ModelFile,
    /,
    *,
    user: Annotated[str, Parameter(allow_leading_hyphen=True)],
    output: Copy = None,
    as_json: AsJson = False,
) -> None:
    """Remove a user's history from a model, and their share of its counts.

    Example: nextpoi forget city.nextpoi --user 42

    Args:
        user: An id from the log.
    """
    with _rewriting(model, output) as recommender:
        done = recommender.forget(user)
    summary = (
        f"Removed user {user}, their {done.removed_checkins:,} check-ins, and "
        f"{done.removed_pois:,} POIs that no one else had visited."
    )
    _report(summary, done.to_dict(), recommender, output or model, as_json)


def share(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The copy to write.")],
    as_json: AsJson = False,
) -> None:
    """Write a copy of a model with no users, histories or private places.

    Example: nextpoi share city.nextpoi -o public.nextpoi
    """
    from nextpoi.recommender.model_file import check_model_path  # loads NumPy

    check_model_path(output, model)
    copy = nextpoi.load(model, device="cpu").share(output)
    summary = "It answers from the history sent with each request."
    _report(summary, {"notes": []}, copy, output, as_json)


@contextmanager
def _rewriting(model: Path, output: Path | None, *inputs: Path | None) -> Iterator["Recommender"]:
    from nextpoi.recommender.model_file import check_model_path  # loads NumPy

    with one_writer(output or model):
        recommender = nextpoi.load(model, device="cpu")
        check_model_path(output or model, *inputs)
        yield recommender
        recommender.save(output or model)


def _report(
    summary: str, done: dict[str, Any], recommender: "Recommender", path: Path, as_json: bool
) -> None:
    sizes = recommender.log.sizes()
    if as_json:
        display.print_json({"output": str(path), **sizes, **done})
        return
    display.say(f"{summary}\nSaved {path}: {worded_sizes(sizes)}")
    display.show_notes(done["notes"])
