"""The outbox for `watch`, which buffers events in memory because no client can retry them."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from ..db.database import Database
from ..db.errors import StorageError
from ..db.vacuum import vacuum_incrementally
from ..logs import log
from ..metrics import Metrics
from ..periodic_tasks import MAINTENANCE_INTERVAL_SECONDS, run_periodically
from ..settings import Settings
from .outbox import Outbox
from .superseding import MAX_RECENT_EVENTS, is_last_read_vehicle_in_view

_MAX_BUFFERED_EVENTS = 1000


class BufferedOutbox:
    """While the database is unavailable, events wait in memory, in order."""

    def __init__(self, database: Database, outbox: Outbox) -> None:
        self._database, self._outbox = database, outbox
        self._buffer: deque[tuple[dict[str, Any], bytes | None, float, bool]] = deque()
        self._recent_events: deque[tuple[str, object]] = deque(maxlen=MAX_RECENT_EVENTS)
        self._lock = threading.Lock()

    def enqueue(self, event: dict[str, Any], crop: bytes | None) -> None:
        with self._lock:
            if len(self._buffer) == _MAX_BUFFERED_EVENTS:
                self._buffer.popleft()
                log(logging.ERROR, "an event was dropped", reason="nothing can be stored")
            self._recent_events.appendleft((event["event"], event.get("vehicle")))
            is_superseded = event["event"] == "left" and is_last_read_vehicle_in_view(
                self._recent_events
            )
            self._buffer.append((event, crop, time.time(), is_superseded))
        with suppress(StorageError):  # `Database` has logged it
            self.flush_buffer()

    def flush_buffer(self) -> None:
        """Move the buffered events to the outbox. Raises `StorageError`."""
        with self._lock:
            if self._buffer:
                with self._database.write_transaction() as db:
                    self._database.check_disk_space()
                    for event, crop, timestamp, is_superseded in self._buffer:
                        self._outbox.enqueue(db, event, crop, None, timestamp, is_superseded)
                self._buffer.clear()


@contextmanager
def open_buffered_outbox(
    settings: Settings, metrics: Metrics, camera: str, stop_event: threading.Event
) -> Iterator[BufferedOutbox]:
    """Deliver until the block ends, then while deliveries succeed and `stop_event` is not set.

    Raises:
        StorageError: The database is unavailable at the start, or at the end with events buffered.
    """
    database = Database(settings, metrics)
    outbox = Outbox(database, settings, metrics, lambda: [camera], standalone=True)
    buffered_outbox = BufferedOutbox(database, outbox)

    def run_maintenance() -> None:
        outbox.prune_backlog()
        vacuum_incrementally(database)
        buffered_outbox.flush_buffer()

    with closing(database):
        with database.write_transaction():
            database.check_disk_space()
        with (
            run_periodically(run_maintenance, MAINTENANCE_INTERVAL_SECONDS, "maintenance"),
            outbox.run_in_background(lambda: not stop_event.is_set()),
        ):
            try:
                yield buffered_outbox
            finally:
                buffered_outbox.flush_buffer()
        if count := sum(each["waiting"] for each in outbox.get_status()):
            log(logging.WARNING, "undelivered events wait for the next run", count=count)
