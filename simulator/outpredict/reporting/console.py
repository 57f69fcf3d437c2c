"""Console output that never interprets a user's text, and the progress bar of a run."""

import re
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Any, Self

from rich.text import Text
lazy from rich import progress
lazy from rich.console import Console, RenderableType

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_REDIRECTED_WIDTH = 120
_LOG_INTERVAL_SECONDS = 15


def create_console(stderr: bool = False) -> Console:
    """Return a console without markup, on standard output or, with `stderr`, standard error."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _REDIRECTED_WIDTH
    return console


def print_renderables(renderables: Iterable[RenderableType]) -> None:
    """Print `renderables` to standard output, with a blank line after each."""
    console = create_console()
    for renderable in renderables:
        console.print(renderable)
        console.line()


def print_message(text: str) -> None:
    """Print `text` to standard error, unwrapped so that paths and commands can be copied."""
    create_console(stderr=True).print(escape_text(text), soft_wrap=True)


def escape_text(text: Any, style: str = "") -> Text:
    """Return `text` in this `style`, with control characters replaced by escapes such as \\x1b."""
    return Text(_CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], str(text)), style)


class Progress:
    """A run's `Observer`: a progress bar on standard error, or without a terminal, periodic lines.

    Args:
        shown: whether to show anything; by default only in a terminal or a notebook.
    """

    def __init__(self, shown: bool | None = None) -> None:
        self.console = create_console(stderr=True)
        can_draw = self.console.is_terminal and not self.console.is_jupyter
        self.is_shown = can_draw or self.console.is_jupyter if shown is None else shown
        self.bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("repetitions,"),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("left"),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            disable=not (self.is_shown and can_draw),
            # A debugger inside a strategy needs the real streams.
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.output_directory: Path | None = None
        self._last_log_time = monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def opened(self, directory: Path) -> None:
        """Record that the run is being written to `directory`."""
        self.output_directory = directory

    def note(self, text: str) -> None:
        """Print the message `text` above the bar."""
        if self.is_shown:
            self.console.print(escape_text(text), soft_wrap=True)

    def advance(self, done: int, total: int) -> None:
        """Show that `done` of `total` repetitions are finished."""
        if not self.bar.tasks:
            self.bar.add_task("", total=total, completed=done)
            self.bar.start()
        task = self.bar.tasks[0]
        self.bar.update(task.id, completed=done)
        is_due = monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS
        if self.bar.disable and is_due and task.time_remaining:
            self._last_log_time = monotonic()
            remaining = timedelta(seconds=task.time_remaining)
            self.note(f"{done:,} of {total:,} repetitions, {remaining} left")
