"""Progress and notes, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from nextpoi import cluster
from nextpoi.tables import printable


def plain(text: object, style: str = "") -> Text:
    """Text that neither Rich nor the terminal will take for a command."""
    return Text("\n".join(map(printable, str(text).split("\n"))), style=style)


class Progress:
    def __init__(self, show: bool = False) -> None:
        self._console = Console(stderr=True, quiet=not (show and cluster.is_first()))

    def say(self, line: str) -> None:
        self._console.print(plain(line, "dim"), soft_wrap=True)

    @contextmanager
    def bar(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """Show a bar on a terminal, and yield the function that advances it."""
        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=self._console.quiet or not self._console.is_terminal,
        ) as display:
            task = display.add_task(title, total=total)
            yield lambda steps: display.advance(task, steps)
