"""`train` and `models`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, LogFiles, LogReading, Training
from nextpoi.cli.deletions import without_deleted
from nextpoi.files import cache_folder
from nextpoi.tables import worded_sizes


def train(
    files: LogFiles,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    model: str | None = None,
    min_visitors: int | None = None,
    keep: Path | None = None,
    as_json: AsJson = False,
    training: Training | None = None,
    reading: LogReading | None = None,
) -> None:
    """Train a model on a whole log, and save it.

    Example: nextpoi train visits.csv -o city.nextpoi

    Args:
        output: The model file to write.
        model: Which model. "nextpoi models" lists them and marks the default.
        min_visitors: A place with fewer visitors is offered only to them, and so is a home. The
            default is 3; 0 makes every place public.
        keep: Where checkpoints are kept, to go on after a stop. By default ~/.cache/nextpoi.
    """
    from nextpoi.evaluation.tabulation import channel_weights
    from nextpoi.models.registry import is_built_in
    from nextpoi.recommender.model_file import check_model_path  # loads NumPy

    training, reading = training or Training(), reading or LogReading()
    check_model_path(output, *reading.inputs(files), training.config)
    chosen = training.keywords() | _given(model=model, min_visitors=min_visitors)
    log = without_deleted(reading.read(files), files, output)
    trained = nextpoi.train(log, keep=keep or cache_folder(), **chosen)
    trained.save(output)
    record, name, sizes = trained.training, trained.model.name, trained.log.sizes()
    if as_json:
        display.print_json({"output": str(output), "model": name, **sizes, **asdict(record)})
        return
    display.say(f"Trained {name} on {worded_sizes(sizes)} in {record.train_seconds:.1f} s.")
    display.show_tables([channel_weights({name: record.channel_weights})])
    display.show_notes(record.notes)
    command = shlex.join(["nextpoi", "recommend", str(output), f"--user={trained.log.users[0]}"])
    if not is_built_in(trained.model):
        command = f"nextpoi.load({str(output)!r}, model={type(trained.model).__name__}), in Python"
    display.say(f"Saved {output}. Try: {command}")


def models(*, as_json: AsJson = False) -> None:
    """List every model, what it needs and its options.

    Example: nextpoi models --json
    """
    from nextpoi.models.registry import describe_models  # loads PyTorch

    described = describe_models()
    if as_json:
        display.print_json({"models": described})
        return
    rows = [
        [m["name"] + " (default)" * m["default"], m["summary"], ", ".join(m["needs"])]
        for m in described
    ]
    display.show_table(["model", "ranks by", "needs"], rows)
    for model in (m for m in described if m["options"]):
        display.say(f"Options of {model['name']}, for --set KEY=VALUE", "bold")
        options = model["options"].items()
        rows = [[key, str(o["default"]).lower(), o["description"]] for key, o in options]
        display.show_table(["option", "default", "meaning"], rows)


def _given(**values: Any) -> dict[str, Any]:
    """Leaves the defaults to the Python call, which alone holds them."""
    return {key: value for key, value in values.items() if value is not None}
