"""The worker pool, with a bounded queue. A worker that dies or hangs is replaced."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from plate_locator import Result

from ..logs import log, log_exception
from ..metrics import Metrics
from ..settings import Settings
from .errors import ClientDisconnectedError, JobLostError, PixelLimitError, QueueFullError
from .jobs import Job, JobInput
from .worker import Worker, WorkerLostError

_MAX_IN_FLIGHT_PER_WORKER = 2  # running and next; later jobs wait here, and can be dropped


class Pool:
    """Jobs go, in order of arrival, to the worker with the fewest pending pixels."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._workers: list[Worker] = []
        self._accepted_count = 0
        self._dispatch_slots = asyncio.Semaphore(_MAX_IN_FLIGHT_PER_WORKER * settings.workers)
        metrics.queue.set_function(
            lambda: max(0, self._accepted_count - len(self._get_live_workers()))
        )
        metrics.workers.set_function(lambda: len(self._get_live_workers()))

    @property
    def is_ready(self) -> bool:
        return bool(self._get_live_workers())

    async def start(self) -> None:
        await asyncio.gather(*(self._add_worker() for _ in range(self._settings.workers)))

    async def replace_lost_workers(self) -> None:
        """Replace dead and hung workers, for as long as the task runs."""
        while True:
            await asyncio.sleep(0.25)
            for worker in list(self._workers):
                if not worker.is_alive or worker.busy_seconds > self._settings.job_seconds:
                    self._workers.remove(worker)
                    self._metrics.worker_restarts.inc()
                    message = f"a worker {'hung' if worker.is_alive else 'died'}; replacing it"
                    log(logging.ERROR, message, exit_code=worker.stop())
            try:
                while len(self._workers) < self._settings.workers:
                    await self._add_worker()
            except Exception:
                log_exception("cannot start a worker")
                await asyncio.sleep(5)

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop()

    def check_capacity(self) -> None:
        if self._accepted_count >= self._settings.workers * (1 + self._settings.queue_per_worker):
            raise QueueFullError

    async def run[T](
        self,
        job: Job[T],
        job_input: JobInput,
        *,
        is_admitted: bool = False,
        disconnected: asyncio.Future[Any] | None = None,
    ) -> tuple[Result, T]:
        """Run `job` on a worker, and record its result in the metrics.

        Args:
            is_admitted: The request has passed `check_capacity`, so a full queue accepts it.
            disconnected: If this is done before the job is sent to a worker, the job is dropped.

        Raises:
            PoolError: The queue is full, the client has disconnected, or the job was lost.
            PlateLocatorError: The job raised it.
        """
        if not is_admitted:
            self.check_capacity()
        self._accepted_count += 1
        queued_at = time.monotonic()
        try:
            await self._acquire_slot(disconnected)
            try:
                with suppress(WorkerLostError):
                    return await self._run_on_worker(job, job_input, queued_at)
                # This image may not have caused the crash, so it is retried once.
                return await self._run_on_worker(job, job_input, queued_at)
            finally:
                self._dispatch_slots.release()
        except WorkerLostError, TimeoutError:
            raise JobLostError from None
        finally:
            self._accepted_count -= 1

    async def _acquire_slot(self, disconnected: asyncio.Future[Any] | None) -> None:
        if disconnected and disconnected.done():
            raise ClientDisconnectedError
        if not disconnected or not self._dispatch_slots.locked():
            await self._dispatch_slots.acquire()
            return
        acquire_task = asyncio.create_task(self._dispatch_slots.acquire())
        try:
            await asyncio.wait([acquire_task, disconnected], return_when=asyncio.FIRST_COMPLETED)
            if disconnected.done():
                raise ClientDisconnectedError
        except BaseException:
            if not acquire_task.cancel():  # the slot had been acquired already
                self._dispatch_slots.release()
            raise

    def _get_live_workers(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.is_alive]

    async def _add_worker(self) -> None:
        worker = Worker(self._metrics.step_seconds.labels("queue").observe)
        await worker.start(self._settings.models)
        self._workers.append(worker)

    async def _run_on_worker[T](
        self, job: Job[T], job_input: JobInput, queued_at: float
    ) -> tuple[Result, T]:
        if not self.is_ready:
            async with asyncio.timeout(self._settings.job_seconds):
                while not self.is_ready:
                    await asyncio.sleep(0.05)
        loads = {
            worker: [each.pixel_count for each in worker.pending]
            for worker in self._get_live_workers()
        }
        selected_worker = min(loads, key=lambda worker: sum(loads[worker]))
        loads[selected_worker].append(pixel_count := job_input.image.pixel_count)
        # In the worst case, every worker decodes its largest image at the same time.
        if sum(max(load, default=0) for load in loads.values()) > self._settings.decoding_pixels:
            raise PixelLimitError(self._settings.decoding_pixels)
        outcome: tuple[Result, T] = await selected_worker.run(
            pixel_count, queued_at, job, job_input
        )
        self._metrics.record_result(outcome[0])
        return outcome
