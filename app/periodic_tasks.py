"""Periodic tasks, each on a thread that no exception ends."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .db.errors import StorageError
from .logs import log_exception

MAINTENANCE_INTERVAL_SECONDS = 10.0
"""Between runs of retention and vacuum."""
_JOIN_TIMEOUT_SECONDS = 5


@contextmanager
def log_exceptions(name: str, **fields: str) -> Iterator[None]:
    """Suppress any exception from the block, and log it as "`name` failed" with `fields`."""
    try:
        yield
    except StorageError:
        pass  # `Database` logs a failed write itself
    except Exception:
        log_exception(f"{name} failed", **fields)


@contextmanager
def run_periodically(
    task: Callable[[], None], interval_seconds: float, name: str
) -> Iterator[None]:
    """Call `task` now, and `interval_seconds` after each call returns, until the block ends."""
    stopped = threading.Event()

    def run_loop() -> None:
        while True:
            with log_exceptions(name):
                task()
            if stopped.wait(interval_seconds):
                return

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(_JOIN_TIMEOUT_SECONDS)
