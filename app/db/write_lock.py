"""Lets one thread of one process at a time write to a SQLite database.

SQLite up to 3.51.2 loses committed pages if one connection starts a checkpoint while another
commits a transaction that resets the write-ahead log (sqlite.org/wal.html, "The WAL-Reset Bug").
Its own write lock does not prevent that: the automatic checkpoint that ends a COMMIT runs after
that lock is released. This one is held until the COMMIT or the explicit checkpoint has returned.
The checkpoint on closing needs no lock, as it runs only when no other connection is open.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import engines
from .errors import StorageError

if sys.platform != "win32":
    import fcntl

_POLL_SECONDS = 0.002
_BUSY_MESSAGE = "the database is busy; after a plate is erased, it is rewritten"


class WriteLock:
    """Locks the database's `directory`, so there is no lock file for another user to own."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._thread_lock = threading.Lock()  # so that this process's threads queue, and not poll

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Not reentrant. Raises `StorageError` if the lock is not free within the lock timeout."""
        deadline = time.monotonic() + engines.LOCK_TIMEOUT_SECONDS
        if not self._thread_lock.acquire(timeout=engines.LOCK_TIMEOUT_SECONDS):
            raise StorageError(_BUSY_MESSAGE)
        with ExitStack() as stack:
            stack.callback(self._thread_lock.release)
            try:
                if sys.platform != "win32":  # which has no `flock`, and cannot run `serve`
                    descriptor = os.open(self._directory, os.O_RDONLY)
                    stack.callback(os.close, descriptor)
                    _lock_descriptor(descriptor, deadline)
                    # A child that is starting shares the descriptor, so closing may not unlock it.
                    stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            except OSError as error:
                raise engines.to_storage_error(error) from None
            yield


def _lock_descriptor(descriptor: int, deadline: float) -> None:
    """`flock` has no timeout, so it is polled."""
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise StorageError(_BUSY_MESSAGE) from None
        time.sleep(_POLL_SECONDS)
