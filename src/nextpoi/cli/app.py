"""The `nextpoi` command, and how it ends."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout
from io import StringIO

from cyclopts import App, CycloptsError, Parameter

from nextpoi import cluster
from nextpoi.cli import (
    change_commands,
    data_commands,
    demo,
    experiment_commands,
    model_commands,
    recommend,
    serve,
)
from nextpoi.errors import NextPoiError, PartlyFailedError
from nextpoi.progress import plain

app = App(
    name="nextpoi",
    help="Predict where someone will go next from a log of check-ins. Start with: nextpoi demo",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
)
_COMMANDS: Sequence[Callable[..., None]] = (
    demo.demo,
    data_commands.inspect,
    data_commands.convert,
    data_commands.simulate,
    model_commands.train,
    experiment_commands.evaluate,
    recommend.recommend,
    change_commands.update,
    change_commands.forget,
    change_commands.share,
    serve.serve,
    experiment_commands.tune,
    experiment_commands.study,
    experiment_commands.split,
    data_commands.regions,
    model_commands.models,
)
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status: 2 for a mistake that the user can fix."""
    try:
        # Only these three share their work.
        is_shared = {*arguments[:1]} <= {"train", "evaluate", "recommend"}
        with (
            cluster.joined() if is_shared else nullcontext(),
            redirect_stdout(sys.stdout if cluster.is_first() else StringIO()),
        ):
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        return _refuse(f"{error} Add --help to see the options.")
    except PartlyFailedError as error:
        return _refuse(str(error), status=1)
    except NextPoiError as error:
        return _refuse(str(error))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`; without this, Python complains again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _refuse(message: str, status: int = 2) -> int:
    print(f"Error: {plain(message)}", file=sys.stderr)
    return status


def main() -> None:
    sys.exit(run(sys.argv[1:]))
