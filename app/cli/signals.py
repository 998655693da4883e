"""Ctrl-C, SIGTERM and SIGHUP all stop a batch in the same way, between two files."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 5


class Stopped(KeyboardInterrupt):
    """A signal asked the command to stop."""

    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number


class _Handler:
    def __init__(self) -> None:
        self.is_deferred = False
        self.stop: Stopped | None = None

    def __call__(self, signal_number: int, _frame: object) -> None:
        if self.stop:
            return  # `timeout` sends its signal twice
        self.stop = Stopped(signal_number)
        # Neither a blocked pipe nor a thread that decodes a huge image may prevent the exit.
        deadline = threading.Timer(_GRACE_SECONDS, os._exit, [self.stop.status])
        deadline.daemon = True
        deadline.start()
        if not self.is_deferred:
            raise self.stop


_handler = _Handler()


def stop_on_signals() -> None:
    """From now on the signals raise `Stopped`, unless they were set to be ignored, as by nohup."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, _handler)


@contextmanager
def defer_stop() -> Iterator[None]:
    """`Stopped` waits until the block has ended."""
    _handler.is_deferred = True
    try:
        yield
    finally:
        _handler.is_deferred = False
    if _handler.stop:
        raise _handler.stop
