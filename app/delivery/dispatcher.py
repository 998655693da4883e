"""Takes one sink's deliveries from the outbox and sends them, on its own threads."""

import logging
import threading
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

from sqlalchemy import Row

from ..db.database import Database
from ..db.errors import StorageError
from ..db.timestamps import Clock
from ..logs import log
from ..net.backoff import generate_backoff_delays
from ..net.errors import describe_failure
from ..periodic_tasks import log_exceptions
from . import queues
from .queues import Lease
from .sinks.base import NOTICES, Message, RejectedError, Sink

_MAX_SENDER_THREADS = 8
_TICK_INTERVAL_SECONDS = 1.0
_POLL_INTERVAL_SECONDS = 0.25  # for expired backoff delays and other replicas' queues
_MAX_BACKOFF_STEPS = 10


class Dispatcher:
    """Each sink has one, so that an unreachable sink delays no other.

    Args:
        queue_name: The sink's value in the outbox's `receiver` column.
        on_outcome: Called with "delivered" or "failed" for each event that leaves the outbox.
    """

    def __init__(
        self,
        sink: Sink,
        queue_name: str,
        database: Database,
        late_seconds: float,
        on_outcome: Callable[[str], None],
        clock: Clock,
    ) -> None:
        self.sink, self.queue_name = sink, queue_name
        self._database, self._late_seconds = database, late_seconds
        self._on_outcome, self._clock = on_outcome, clock
        self.reached: bool | None = None
        """Whether the last attempt reached the sink. None before the first."""
        self.error: str | None = None
        self._leases: set[Lease] = set()
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=target, daemon=True)
            for target in (self._run_dispatch_loop, self._run_connection_loop)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        self._wake_event.set()

    def stop(self) -> None:
        self._stop_event.set()
        self.wake()
        for thread in self._threads:
            thread.join(_TICK_INTERVAL_SECONDS)
        self.sink.close()

    def is_busy(self) -> bool:
        """Whether any process is sending to the sink, or has a delivery that is due."""
        with self._database.read_transaction() as db:
            return queues.has_active_queue(db, self.queue_name, self._clock())

    def _has_due_queue(self) -> bool:
        with self._database.read_transaction() as db:
            return queues.has_due_queue(db, self.queue_name, self._clock())

    def _run_dispatch_loop(self) -> None:
        renewal_time = time.monotonic()
        while not self._stop_event.is_set():
            self._wake_event.clear()
            with log_exceptions("delivering"):
                if time.monotonic() - renewal_time > _TICK_INTERVAL_SECONDS:
                    renewal_time = time.monotonic()
                    self._renew_leases()
                self._claim_queues()
            self._wake_event.wait(_POLL_INTERVAL_SECONDS)

    def _renew_leases(self) -> None:
        if leases := self._leases.copy():
            with self._database.write_transaction(durable=False) as db:
                queues.renew_leases(db, leases, self._clock())

    def _claim_queues(self) -> None:
        free_thread_count = _MAX_SENDER_THREADS - len(self._leases)
        if free_thread_count <= 0 or not self._has_due_queue():
            return
        with self._database.write_transaction(durable=False) as db:
            leases = queues.claim_queues(db, self.queue_name, self._clock(), free_thread_count)
        for lease in leases:
            self._leases.add(lease)
            threading.Thread(target=self._deliver_next, args=(lease,), daemon=True).start()

    def _deliver_next(self, lease: Lease) -> None:
        # After an exception the lease expires, and the delivery is retried.
        with log_exceptions("delivering"):
            with self._database.read_transaction() as db:
                row = queues.get_next_delivery(db, lease)
            outcome = row and self._send_delivery(row)
            with self._database.write_transaction(durable=False) as db:
                if row and not outcome:
                    delays = generate_backoff_delays(queues.MAX_BACKOFF_SECONDS)
                    delay = next(islice(delays, min(lease.failures, _MAX_BACKOFF_STEPS), None))
                    queues.defer_queue(db, lease, self._clock() + delay)
                else:
                    queues.complete_delivery(db, lease, row.number if row else None, self._clock())
            if row and outcome and row.event["event"] not in NOTICES:
                self._on_outcome(outcome)
        self._leases.discard(lease)
        self.wake()

    def _send_delivery(self, row: Row[Any]) -> str | None:
        """Returns "delivered", "failed", or None if the delivery must be retried."""
        late_after, name = row.time + self._late_seconds, self.sink.name
        message = Message(
            row.id, row.event, row.crop, row.scene, late_after, self._clock, row.is_superseded
        )
        try:
            self.sink.send(message)
        except RejectedError as error:
            self.reached, self.error = True, str(error)
            log(logging.ERROR, f"{name} event failed", delivery=row.id, reason=str(error))
            return "failed"
        except Exception as error:
            self._record_attempt(error)
            return None
        self._record_attempt(None)
        return "delivered"

    def _run_connection_loop(self) -> None:
        while not self._stop_event.is_set():
            try:
                if self.sink.keep_connected():
                    self._record_attempt(None)
            except StorageError:
                pass  # not the sink's fault; retried at the next tick
            except Exception as error:
                self._record_attempt(error)
            self._stop_event.wait(_TICK_INTERVAL_SECONDS)

    def _record_attempt(self, failure: Exception | None) -> None:
        """Only a change of state is logged."""
        reason, name = describe_failure(failure) if failure else None, self.sink.name
        if reason and reason != self.error:
            log(logging.WARNING, "receiver not reached: events wait", receiver=name, reason=reason)
        elif not reason and self.reached is False:
            log(logging.INFO, "receiver reached again", receiver=name)
        self.reached, self.error = not reason, reason
