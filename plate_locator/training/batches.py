"""Draws training batches, in the calling process or in worker processes."""

import mmap
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import count

import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..parallel import WorkerLostError
from ..subprocesses import kill_process, start_process

Batch = tuple[Pixels, Floats]
Batches = Callable[[int], Batch]
"""A step's inputs and targets. They depend on the step alone, so a resumed run is the same run.

Inputs beyond the last target are for rehearsal.
"""
_SLOTS_PER_WORKER = 24
_STEPS_PER_WORKER = 1 << 40  # so that no two draw the same batch
_LIVENESS_INTERVAL_SECONDS = 1


def draw_batch[Source](
    draw: Callable[[Source], Batch], source: Source, rehearsal_source: Source | None, size: int
) -> Batch:
    """Draws from `source`, and half without targets from `rehearsal_source` if it is given."""
    labelled_count = size // 2 if rehearsal_source else size
    sources = [source] * labelled_count + [rehearsal_source or source] * (size - labelled_count)
    inputs, targets = zip(*map(draw, sources), strict=True)
    return np.stack(inputs), np.stack(targets[:labelled_count])


class BatchQueue(AbstractContextManager["BatchQueue"]):
    """The batches from `first_step` on. With one worker or none, they come in order.

    Each worker writes into its own ring of slots in anonymous shared memory. PyTorch's `DataLoader`
    needs a large /dev/shm, which a container lacks, and cannot be polled.
    """

    def __init__(self, batches: Batches, first_step: int, worker_count: int) -> None:
        self._batches, self._steps = batches, count(first_step)
        self._rings: list[_Ring] = []
        if worker_count:
            example = batches(first_step)
            for index in range(worker_count):
                steps = count(first_step + index * _STEPS_PER_WORKER)
                self._rings.append(_Ring(batches, steps, example))

    def __exit__(self, *_: object) -> None:
        for ring in self._rings:
            ring.close()

    def take_next(self) -> Batch:
        """Waits for the first worker's next batch."""
        if not self._rings:
            return self._batches(next(self._steps))
        while not (batch := self._rings[0].take_batch(_LIVENESS_INTERVAL_SECONDS)):
            pass
        return batch

    def take_ready(self) -> list[Batch]:
        """A batch from each worker that has finished one, without waiting."""
        return [batch for ring in self._rings if (batch := ring.take_batch(0))]


class _Ring:
    def __init__(self, batches: Batches, steps: Iterator[int], example: Batch) -> None:
        context = multiprocessing.get_context("fork")
        self._inputs, self._targets = map(_allocate_slots, example)
        self._free, self._full = context.Semaphore(_SLOTS_PER_WORKER), context.Semaphore(0)
        self._taken_count = 0
        self._process = start_process(self._produce_batches, batches, steps, fork=True)

    def _produce_batches(self, batches: Batches, steps: Iterator[int]) -> None:
        for index, step in enumerate(steps):
            batch, slot = batches(step), index % _SLOTS_PER_WORKER
            self._free.acquire()
            self._inputs[slot], self._targets[slot] = batch
            self._full.release()

    def take_batch(self, timeout: float) -> Batch | None:
        """Raises `WorkerLostError` if the worker has exited."""
        if not self._full.acquire(timeout=timeout):
            if (code := self._process.exitcode) is not None:
                raise WorkerLostError(f"a process that draws batches exited with status {code}")
            return None
        slot = self._taken_count % _SLOTS_PER_WORKER
        batch = self._inputs[slot].copy(), self._targets[slot].copy()
        self._taken_count += 1
        self._free.release()
        return batch

    def close(self) -> None:
        kill_process(self._process)


def _allocate_slots(example: Floats) -> Floats:
    memory = mmap.mmap(-1, _SLOTS_PER_WORKER * example.nbytes)
    return np.frombuffer(memory, example.dtype).reshape(_SLOTS_PER_WORKER, *example.shape)
