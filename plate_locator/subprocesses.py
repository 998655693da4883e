"""The one way to start a subprocess, for the library and for the service.

Neither loky's executor nor `ProcessPoolExecutor` can replace it. When one worker dies they fail
every pending task, so the task that caused the crash cannot be identified and retried. Their
workers also outlive a parent that is killed, and loky warns against the fork that training needs.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

_JOIN_TIMEOUT_SECONDS = 10


def start_process(
    target: Callable[..., None], *args: Any, fork: bool = False, daemon: bool = True
) -> BaseProcess:
    """Runs `target(*args)` in a subprocess that ignores SIGINT and exits when this process does.

    Args:
        fork: Share this process's memory instead of starting a new interpreter. `target` and
            `args` then need not be picklable.
        daemon: Pass False if the subprocess must start subprocesses of its own.
    """
    context: Any = multiprocessing.get_context("fork" if fork else "spawn")
    process: BaseProcess = context.Process(target=_run_target, args=(target, *args), daemon=daemon)
    try:
        with _block_sigint():
            process.start()
    except KeyboardInterrupt:  # delivered on unblocking, before the caller has the process
        if process.pid is not None:
            kill_process(process)
        raise
    return process


def start_with_pipe(
    target: Callable[..., None], *args: Any, fork: bool = False
) -> tuple[BaseProcess, Connection]:
    """Starts `target(child_end, *args)`, and returns its process and the pipe's parent end."""
    parent_end, child_end = multiprocessing.Pipe()
    with child_end:
        return start_process(target, child_end, *args, fork=fork), parent_end


@contextmanager
def run_subprocess(
    target: Callable[..., None], *args: Any
) -> Iterator[tuple[BaseProcess, Connection]]:
    """Like `start_with_pipe`, but kills the subprocess and closes the pipe when the block ends."""
    process, parent_end = start_with_pipe(target, *args)
    with parent_end:
        try:
            yield process, parent_end
        finally:
            kill_process(process)


def kill_process(process: BaseProcess) -> None:
    process.kill()
    process.join(_JOIN_TIMEOUT_SECONDS)


def ignore_stop_signals() -> None:
    """Ctrl-C and systemd signal every process, but the parent must finish its work first."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)


@contextmanager
def _block_sigint() -> Iterator[None]:
    """A child inherits the signal mask, so Ctrl-C cannot interrupt its imports with a traceback."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _run_target(target: Callable[..., None], *args: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    target(*args)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
