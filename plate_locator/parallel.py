"""One task done to many items on every core, with the results in the items' order."""

import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any, Protocol

from .errors import PlateLocatorError
from .imaging.formats import MAX_PIXELS
from .subprocesses import kill_process, start_with_pipe

_MIN_ITEMS_FOR_PROCESSES = 100  # items; below this, threads finish before processes have started
_QUEUED_PER_JOB = 8  # so that one slow item does not leave the other cores idle
_PIXELS_PER_JOB = 16_000_000


class WorkerLostError(PlateLocatorError):
    """A worker process died; in `map_parallel`, twice on the same item."""


class Map(Protocol):
    """The built-in `map`, or `map_parallel`."""

    def __call__(self, task: Callable[[Any], Any], items: Sequence[Any], /) -> Iterable[Any]: ...


def count_usable_cores() -> int:
    """The cores that affinity and the cgroup quota allow; `os.cpu_count` counts the host's."""
    import loky

    return int(loky.cpu_count())


def compute_pixel_budget(jobs: int) -> int:
    """One image of the largest size, and an ordinary one for every job."""
    return MAX_PIXELS + _PIXELS_PER_JOB * jobs


def map_parallel[In, Out](
    task: Callable[[In], Out],
    items: Sequence[In],
    jobs: int | None = None,
    *,
    fork: bool = False,
    pixels: Callable[[In], int] | None = None,
    on_lost: Callable[[In, WorkerLostError], Out] | None = None,
) -> Generator[Out]:
    """`task` of each item. No worker outlives the generator, or the calling process.

    A short run uses threads and a long one processes, so `task`, the items and the results must be
    picklable. An item whose process dies is tried once more in a new one.

    Args:
        jobs: How many items are worked on at once. Default: `usable_cores()`.
        fork: Use forked processes, however few the items. They share the caller's memory, and
            `task` need not be picklable.
        pixels: How many pixels an item decodes. Fewer large images are then taken at once.
        on_lost: Gives the result for an item on which two processes died.

    Raises:
        WorkerLostError: Two processes died on one item, and there is no `on_lost`.
    """
    jobs = min(len(items), 1 if len(items) == 1 else jobs or count_usable_cores())
    if jobs <= (0 if fork else 1):
        yield from map(task, items)
        return
    with ExitStack() as stack:
        threads = ThreadPoolExecutor(jobs)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        if fork or len(items) >= _MIN_ITEMS_FOR_PROCESSES:
            workers = [_Worker(task, fork) for _ in range(jobs)]
            for worker in workers:
                stack.callback(worker.close)
                worker.start()
            task = _build_dispatcher(workers, on_lost)

        pixel_budget = compute_pixel_budget(jobs)
        queued: deque[tuple[Future[Out], int]] = deque()
        for item in items:
            item_pixels = pixels(item) if pixels else 0
            while queued and (
                len(queued) >= _QUEUED_PER_JOB * jobs
                or item_pixels + sum(held for _, held in queued) > pixel_budget
            ):
                yield queued.popleft()[0].result()
            queued.append((threads.submit(task, item), item_pixels))
        while queued:
            yield queued.popleft()[0].result()


def _build_dispatcher(
    workers: Sequence[_Worker], on_lost: Callable[[Any, WorkerLostError], Any] | None
) -> Callable[[Any], Any]:
    """The workers' task, for as many threads as there are workers to call."""
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def dispatch_item(item: Any) -> Any:
        worker = idle.get()
        try:
            return worker.run_item(item)
        except WorkerLostError as error:
            if on_lost:
                return on_lost(item, error)
            raise
        finally:
            idle.put(worker)

    return dispatch_item


class _Worker:
    """A subprocess that runs one item at a time, and is restarted if it dies."""

    def __init__(self, task: Callable[[Any], Any], fork: bool) -> None:
        self._task, self._fork = task, fork
        self._process: BaseProcess | None = None
        self._closed = False
        self._lock = threading.Lock()

    def start(self) -> None:
        """Replaces the process, if there was one."""
        with self._lock:
            if self._closed:
                raise WorkerLostError("the work was stopped")
            if self._process:
                kill_process(self._process)
            self._process, self._pipe = start_with_pipe(_serve_items, self._task, fork=self._fork)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                kill_process(self._process)

    def run_item(self, item: Any) -> Any:
        for _ in range(2):
            try:
                self._pipe.send(item)
                result, error = self._pipe.recv()
            except EOFError, OSError:
                self.start()
                continue
            if error:
                raise error
            return result
        raise WorkerLostError("its worker process was killed or crashed, twice: is memory short?")


def _serve_items(pipe: Connection, task: Callable[[Any], Any]) -> None:
    try:
        while True:
            pipe.send(_run_task(task, pipe.recv()))
    except EOFError, OSError:  # the parent has gone
        return


def _run_task(task: Callable[[Any], Any], item: Any) -> tuple[Any, Exception | None]:
    try:
        return task(item), None
    except Exception as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        return None, error
