"""One worker process, which runs its jobs in order."""

import asyncio
import pickle
import socket
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plate_locator import Locator, PlateLocatorError
from plate_locator.subprocesses import ignore_stop_signals, start_process

_LENGTH_BYTES = 8
_SOCKET_BUFFER_BYTES = 1 << 20  # holds the whole next image while a job runs


class WorkerLostError(Exception):
    """The process ended before it answered."""


def _run_job_loop(channel: socket.socket, models: Path | None) -> None:
    """The subprocess's entry point. It returns when its socket closes."""
    ignore_stop_signals()
    locator = Locator(models=models)
    with suppress(EOFError, OSError, pickle.UnpicklingError), channel.makefile("rb") as incoming:
        while True:
            reply = pickle.dumps(_execute_job(locator, *pickle.load(incoming)))
            channel.sendall(len(reply).to_bytes(_LENGTH_BYTES) + reply)


def _execute_job(locator: Locator, job: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    try:
        return job(locator, *args)
    except PlateLocatorError as error:
        return error
    except Exception:  # not every exception can be pickled, and none keeps its traceback
        return RuntimeError(traceback.format_exc())


def _report_ready(locator: Locator) -> None:
    """A job that does nothing: its reply shows that the networks are loaded."""


@dataclass
class _PendingJob:
    """A job that has been sent to the process, and not yet answered."""

    pixel_count: int
    queued_at: float
    outcome: asyncio.Future[Any]


class Worker:
    """The next job waits in the worker's socket, so the worker is never idle between jobs.

    With ProcessPoolExecutor, the cores are idle between jobs for a fifth of the time. `on_start` is
    called with each job's time in the queue, in seconds.
    """

    def __init__(self, on_start: Callable[[float], None]) -> None:
        self._on_start = on_start
        self.pending: deque[_PendingJob] = deque()
        self._busy_since = 0.0

    async def start(self, models: Path | None) -> None:
        parent_end, child_end = socket.socketpair()
        parent_end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER_BYTES)
        with child_end:
            self._process = start_process(_run_job_loop, child_end, models, daemon=False)
        reader, self._writer = await asyncio.open_connection(sock=parent_end)
        self._listener = asyncio.create_task(self._receive_outcomes(reader))
        try:
            await self.run(0, time.monotonic(), _report_ready)
        except BaseException:
            self.stop()
            raise

    @property
    def is_alive(self) -> bool:
        return not self._listener.done()

    @property
    def busy_seconds(self) -> float:
        """The time spent on the current job."""
        return time.monotonic() - self._busy_since if self.pending else 0.0

    async def run(
        self, pixel_count: int, queued_at: float, job: Callable[..., Any], *args: Any
    ) -> Any:
        """`job(locator, *args)` in the process, after the jobs that were sent before it."""
        self._writer.write(pickle.dumps((job, args)))
        pending_job = _PendingJob(
            pixel_count, queued_at, asyncio.get_running_loop().create_future()
        )
        self.pending.append(pending_job)
        if len(self.pending) == 1:
            self._mark_job_started()
        if isinstance(outcome := await pending_job.outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> int | None:
        """Kills the process, and returns its exit code. Its current job gets `TimeoutError`."""
        if self.pending:
            self._resolve_job(TimeoutError())
        self._listener.cancel()
        self._writer.close()
        self._process.kill()
        self._process.join(1)
        return self._process.exitcode

    def _mark_job_started(self) -> None:
        self._busy_since = time.monotonic()
        if self.pending[0].pixel_count:
            self._on_start(self._busy_since - self.pending[0].queued_at)

    def _resolve_job(self, outcome: Any) -> None:
        if not (future := self.pending.popleft().outcome).cancelled():
            future.set_result(outcome)

    async def _receive_outcomes(self, reader: asyncio.StreamReader) -> None:
        with suppress(EOFError, OSError, asyncio.CancelledError):
            while True:
                length = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
                self._resolve_job(pickle.loads(await reader.readexactly(length)))
                if self.pending:
                    self._mark_job_started()
        while self.pending:
            self._resolve_job(WorkerLostError())
        self._process.kill()  # or the service would wait for it at exit
