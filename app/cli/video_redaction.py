"""`redact` for the videos of a batch: one at a time, since each uses every core."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any

from plate_locator import Redactor
from plate_locator.atomic_write import reserve_temporary_path
from plate_locator.redaction.video.pipeline import Progress

from .console import create_progress_bar, notify, printable

_PROGRESS_LINE_INTERVAL_SECONDS = 10


@contextmanager
def redact_video(
    redactor: Redactor, source: Path, target: Path, jobs: int | None
) -> Iterator[tuple[dict[str, Any], Path]]:
    """The fields of its report, and a hidden file beside `target`, which is removed if left."""
    with reserve_temporary_path(target, target.suffix) as hidden:
        with _show_progress(printable(source.name)) as progress:
            video = redactor.video(source, hidden, jobs=jobs, progress=progress)
        yield {"video": asdict(video)}, hidden


@contextmanager
def _show_progress(name: str) -> Iterator[Progress]:
    """A progress bar on a terminal, and otherwise a line every ten seconds."""
    if sys.stderr.isatty():
        from rich.markup import escape

        with create_progress_bar() as bar:
            task = bar.add_task(escape(name), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last_line_time = monotonic()

    def print_throttled(done: int, total: int | None) -> None:
        nonlocal last_line_time
        if monotonic() - last_line_time >= _PROGRESS_LINE_INTERVAL_SECONDS:
            last_line_time = monotonic()
            notify(f"{name}: frame {done}" + f" of {total}" * bool(total))

    yield print_throttled
