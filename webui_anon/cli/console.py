"""The terminal: messages, progress and errors. Whatever a user or a server wrote is shown as plain text."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich import progress as bars
from rich.console import Console
from rich.text import Text

from webui_anon.core.errors import AnonError, ConfigError

if TYPE_CHECKING:
    from webui_anon.core.progress import Progress

out = Console(soft_wrap=True, highlight=False, markup=False, emoji=False)
err = Console(stderr=True, soft_wrap=True, highlight=False, markup=False, emoji=False)
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object, style: str = "") -> Text:
    """Escape what would steer a terminal."""
    return Text(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text)), style)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(self.format(record), "yellow" if record.levelno >= logging.WARNING else ""))


def _was_interrupted(error: BaseException | None) -> bool:
    """Ctrl-C while a library loads comes as an ImportError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__context__))


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


@contextmanager
def session(debug: bool = False) -> Iterator[None]:
    """Show the library's notes, and turn errors into a message and an exit code."""
    logger, handler = logging.getLogger("webui_anon"), _Notes()
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except typer.Exit:
        raise
    except Exception as error:
        if debug or _was_interrupted(error):
            raise
        known = isinstance(error, AnonError | OSError)
        err.print(
            plain(f"Error: {_explained(error)}" if known else f"Unexpected {error!r}. --debug shows where.", "red")
        )
        raise typer.Exit(2 if isinstance(error, ConfigError) else 1) from None
    finally:
        logger.removeHandler(handler)


def _bars(*columns: bars.ProgressColumn) -> bars.Progress:
    label = bars.TextColumn("{task.description}", markup=False)
    return bars.Progress(label, bars.BarColumn(), *columns, console=err, transient=True, disable=not err.is_terminal)


@contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    """A bar for the run and one for each video in hand. It opens with the first event, after any download."""
    display = _bars(bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    tasks: dict[str | None, bars.TaskID] = {}

    def show(progress: "Progress") -> None:
        if progress.file is not None and progress.total == 1:
            return
        label = plain(progress.stage if progress.file is None else f"{progress.file[-40:]}: {progress.stage}").plain
        if progress.file not in tasks:
            display.start()
            tasks[progress.file] = display.add_task(label)
        if progress.done == 0:
            display.reset(tasks[progress.file], description=label, total=progress.total)
        ended = progress.file is not None and progress.done + 1 == progress.total
        display.update(tasks[progress.file], completed=progress.done, visible=not ended)

    try:
        yield show
    finally:
        display.stop()


class DownloadBar:
    """One download's progress, in the shape that pooch drives."""

    def __init__(self, name: str) -> None:
        err.print(f"Downloading {name}")
        self.total = 0
        self._display = _bars(bars.DownloadColumn(), bars.TransferSpeedColumn())
        self._task = self._display.add_task(name)

    def update(self, count: int) -> None:
        self._display.start()
        self._display.update(self._task, advance=count, total=self.total or None)

    def reset(self) -> None:
        self._display.reset(self._task)

    def close(self) -> None:
        self._display.stop()
