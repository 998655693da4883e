"""Calibrates in a subprocess, at a lower priority than the workers."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from plate_locator import MissingExtraError, PlateLocatorError
from plate_locator.calibration import calibrate, render_report
from plate_locator.subprocesses import run_subprocess

Update = dict[str, Any]
"""A step's progress, an `error`, or the result, which has a `profile`."""
_STEPS = "learning", "checking"
_LOWEST_PRIORITY = 19
_HEARTBEAT_INTERVAL_SECONDS = 2.0


@contextmanager
def run_calibration(
    frames: list[bytes], title: str, models: Path | None
) -> Iterator[Iterator[Update]]:
    """Yields its updates, of which the last is an error or the result. The block's end kills it."""
    with run_subprocess(_calibrate_frames, frames, title, models) as (_, channel):
        yield _receive_updates(channel, _build_progress_update(_STEPS[0], 0, len(frames)))


def _receive_updates(channel: Connection, update: Update) -> Iterator[Update]:
    """The last progress is repeated as a heartbeat, so that no proxy times the response out."""
    while "step" in update:
        yield update
        try:
            update = channel.recv() if channel.poll(_HEARTBEAT_INTERVAL_SECONDS) else update
        except EOFError, OSError:
            update = _build_error_update(
                "worker_lost", "calibration stopped unexpectedly: is memory short?"
            )
    yield update


def _build_progress_update(step: str, done_count: int, frame_count: int) -> Update:
    return {"step": step, "done": done_count, "frames": frame_count}


def _build_error_update(code: str, message: str) -> Update:
    return {"error": {"code": code, "message": message}}


def _calibrate_frames(
    channel: Connection, frames: list[bytes], title: str, models: Path | None
) -> None:
    if sys.platform != "win32":
        os.nice(_LOWEST_PRIORITY)
    steps = iter(_STEPS)

    def map_with_progress(task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        step = next(steps, _STEPS[-1])
        for done_count, outcome in enumerate(map(task, items), 1):
            channel.send(_build_progress_update(step, done_count, len(items)))
            yield outcome

    try:
        calibration = calibrate(frames, map_with_progress, models=models)
        result = {
            "profile": calibration.profile.model_dump(mode="json"),
            "check": asdict(calibration.check),
        }
        channel.send(
            result | {"warnings": calibration.warnings, "report": render_report(calibration, title)}
        )
    except PlateLocatorError as error:
        code = "missing_extra" if isinstance(error, MissingExtraError) else "calibration_failed"
        channel.send(_build_error_update(code, str(error)))
