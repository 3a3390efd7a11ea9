"""`update`, `forget` and `share`, which rewrite a model file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, LogFiles, LogReading, ModelFile
from nextpoi.cli.deletions import with_store
from nextpoi.files import one_writer
from nextpoi.tables import counted, worded_sizes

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
        keywords = reading.source(with_store(files, model))
        done = recommender.update(keywords.pop("source"), **keywords)
    summary = (
        f"Added {counted(done.added_checkins, 'check-in')}, {counted(done.new_users, 'user')} and "
        f"{counted(done.new_pois, 'POI')}; already there: {done.already_held:,}."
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
        f"Removed user {user}, their {counted(done.removed_checkins, 'check-in')}, and "
        f"{counted(done.removed_pois, 'POI')} that no one else had visited."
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
    whole = nextpoi.load(model, device="cpu")
    kept = whole.share(output).log.sizes()["pois"]
    private = whole.log.sizes()["pois"] - kept
    if as_json:
        display.print_json({"output": str(output), "pois": kept, "private_pois_left_out": private})
        return
    display.say(
        f"Saved {output}, with {counted(kept, 'public POI')} and no users or check-ins. It leaves "
        f"out {counted(private, 'private POI')}, and answers from the history in each request."
    )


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
