"""Writes to standard output and standard error, and shows progress bars."""

import os
import sys
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING

from .file_checks import OutputError

if TYPE_CHECKING:
    from rich.progress import Progress

_MIN_ITEMS_FOR_PROGRESS = 20


def printable(text: object) -> str:
    """A file's name may hold a line break, or an escape sequence for the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(text: str) -> None:
    """Prints to standard output and flushes, so that no line is lost if the command is stopped."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        discard_stdout()
        raise OutputError(f"cannot write to standard output: {error.strerror}") from None


def notify(note: str) -> None:
    print(printable(note), file=sys.stderr)


def discard_stdout() -> None:
    """After a failed write. Python would try it again at exit, and print the error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def track_progress[T](results: Iterable[T], total: int) -> Generator[T]:
    """Yields `results`, with a progress bar if there are many and standard error is a terminal."""
    if total < _MIN_ITEMS_FOR_PROGRESS or not sys.stderr.isatty():
        yield from results
        return
    with create_progress_bar() as bar:
        yield from bar.track(results, total, description="")


def create_progress_bar() -> Progress:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console = Console(stderr=True, soft_wrap=True)
    return Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
