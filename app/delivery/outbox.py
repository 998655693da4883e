"""The transactional outbox: an event is committed to the database, and sent afterwards."""

import hashlib
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypedDict

from sqlalchemy import Connection

from ..db.database import Database, run_after_commit
from ..db.demo_names import is_demo
from ..db.errors import StorageError
from ..db.timestamps import DAY_SECONDS, Clock, format_timestamp
from ..logs import log
from ..metrics import Metrics
from ..settings import Settings
from . import backlog, queues
from .dispatcher import Dispatcher
from .sinks.base import Notice, Sink
from .sinks.mqtt import MqttSink
from .sinks.webhook import WebhookSink

MAX_RETRY_SECONDS = DAY_SECONDS
_DRAIN_TIMEOUT_SECONDS = 5.0


class ReceiverStatus(TypedDict):
    """`waiting` and `oldest` are the site's. The rest is this process's own, since it started."""

    name: str
    reached: bool | None
    error: str | None
    waiting: int
    oldest: str | None
    delivered: int
    failed: int
    dropped: int


class Outbox:
    """Delivers at least once, and in order for each camera. Thread-safe.

    Args:
        get_camera_ids: Returns the cameras to announce to Home Assistant.
        standalone: For a program other than the service. Such programs may share a data directory
            but have different sinks, so their queue names include a digest of the sink's address.
    """

    def __init__(
        self,
        database: Database,
        settings: Settings,
        metrics: Metrics,
        get_camera_ids: Callable[[], Sequence[str]],
        clock: Clock = time.time,
        standalone: bool = False,
    ) -> None:
        self._database, self._metrics, self._clock = database, metrics, clock
        self._max_bytes = settings.max_stored_bytes // 2
        self._outcome_counts: Counter[tuple[str, str]] = Counter()
        self._count_lock, self._last_outcome_time = threading.Lock(), -math.inf
        sinks: list[Sink] = [WebhookSink(settings)] if settings.webhook_url else []
        sinks += [MqttSink(settings, get_camera_ids)] if settings.mqtt_url else []
        self._dispatchers: list[Dispatcher] = []
        for sink in sinks:
            name, digest = sink.name, hashlib.sha256(sink.address.encode()).hexdigest()
            queue_name = f"{name} {digest[:12]}" if standalone else name
            on_outcome = partial(self._count_outcome, name)
            dispatcher = Dispatcher(
                sink, queue_name, database, settings.late_seconds, on_outcome, clock
            )
            self._dispatchers.append(dispatcher)
            metrics.outbox_waiting.labels(name).set_function(
                partial(self._get_waiting_metric, dispatcher)
            )
            metrics.receiver_reached.labels(name).set_function(
                partial(_get_reached_metric, dispatcher)
            )

    @property
    def has_sinks(self) -> bool:
        return bool(self._dispatchers)

    @contextmanager
    def run_in_background(
        self, can_extend_drain: Callable[[], bool] = lambda: False
    ) -> Iterator[None]:
        """Deliver until the block ends, then drain for `_DRAIN_TIMEOUT_SECONDS` at most.

        While `can_extend_drain()` is true, each finished delivery restarts that timeout. The rest
        waits for the next run.
        """
        for dispatcher in self._dispatchers:
            dispatcher.start()
        try:
            yield
        finally:
            with suppress(StorageError):
                self._drain_queues(can_extend_drain)
            for dispatcher in self._dispatchers:
                dispatcher.stop()

    def enqueue_standalone(self, *events: dict[str, Any]) -> None:
        """Enqueue `events` in a transaction of their own. Without a sink, nothing is stored."""
        if self._dispatchers:
            with self._database.write_transaction() as db:
                self._database.check_disk_space()
                for event in events:
                    self.enqueue(db, event)

    def enqueue(
        self,
        db: Connection,
        event: dict[str, Any],
        crop: bytes | None = None,
        scene: bytes | None = None,
        timestamp: float | None = None,
        is_superseded: bool = False,
    ) -> None:
        """Enqueue `event` for every sink. It is sent as soon as the transaction commits.

        Args:
            event: JSON with `event` and `camera`, and an `id` by which receivers detect duplicates.
            crop, scene: JPEGs, stored only for a sink that needs them.
            timestamp: The Unix time of the event; by default, now.
            is_superseded: See `Message`.
        """
        for dispatcher in self._dispatchers:
            needs_images = dispatcher.sink.needs_images(event["event"])
            jpegs = (crop, scene) if needs_images else (None, None)
            self._append_delivery(db, dispatcher, event, jpegs, timestamp, is_superseded)

    def enqueue_notice(self, db: Connection, camera: str, notice: Notice) -> None:
        for dispatcher in self._dispatchers:
            if dispatcher.sink.accepts_notices:
                self._append_delivery(db, dispatcher, {"event": notice, "camera": camera})

    def discard_camera(self, db: Connection, camera: str) -> None:
        """Delete the camera's waiting deliveries."""
        backlog.delete_camera_deliveries(db, camera)

    def get_status(self) -> list[ReceiverStatus]:
        with self._database.read_transaction() as db:
            return [self._get_sink_status(db, dispatcher) for dispatcher in self._dispatchers]

    def prune_backlog(self) -> int:
        """Delete deliveries that are too old or over `_max_bytes`. Returns the bytes left."""
        if not self._database.exists:
            return 0
        cutoff = self._clock() - MAX_RETRY_SECONDS
        with self._database.write_transaction(durable=False) as db:
            queues.delete_idle_queues(db, cutoff)
        for outcome, reason, find_numbers in (
            ("failed", "not delivered within a day", partial(backlog.find_expired, cutoff)),
            ("dropped", "the outbox is full", partial(backlog.find_overflow, self._max_bytes)),
        ):
            deleted_counts = backlog.delete_deliveries(self._database, find_numbers)
            for queue_name, count in deleted_counts.items():
                name = queue_name.partition(" ")[0]
                self._count_outcome(name, outcome, count)
                log(logging.ERROR, f"{name} events {outcome}", count=count, reason=reason)
        with self._database.read_transaction() as db:
            return backlog.get_backlog_bytes(db)

    def _drain_queues(self, can_extend_drain: Callable[[], bool]) -> None:
        start_time = time.monotonic()
        while time.monotonic() < start_time + _DRAIN_TIMEOUT_SECONDS:
            if not any(dispatcher.is_busy() for dispatcher in self._dispatchers):
                return
            time.sleep(0.02)
            if can_extend_drain():
                start_time = max(start_time, self._last_outcome_time)

    def _append_delivery(
        self,
        db: Connection,
        dispatcher: Dispatcher,
        event: dict[str, Any],
        jpegs: tuple[bytes | None, bytes | None] = (None, None),
        timestamp: float | None = None,
        is_superseded: bool = False,
    ) -> None:
        if is_demo(event["camera"]):  # a demo vehicle must not open a barrier
            return
        now = self._clock()
        row = backlog.build_delivery_row(dispatcher.queue_name, event, *jpegs, timestamp or now)
        row["is_superseded"] = is_superseded
        queues.append_delivery(db, row, now, is_urgent=event["event"] != "frame")
        run_after_commit(db, dispatcher.wake)

    def _count_outcome(self, name: str, outcome: str, count: int = 1) -> None:
        with self._count_lock:
            self._outcome_counts[name, outcome] += count
            self._last_outcome_time = time.monotonic()
        self._metrics.settled_events[name].labels(outcome).inc(count)

    def _get_sink_status(self, db: Connection, dispatcher: Dispatcher) -> ReceiverStatus:
        name = dispatcher.sink.name
        waiting, oldest = backlog.get_backlog_stats(db, dispatcher.queue_name)
        return ReceiverStatus(
            name=name,
            reached=dispatcher.reached,
            error=dispatcher.error,
            waiting=waiting,
            oldest=format_timestamp(oldest),
            delivered=self._outcome_counts[name, "delivered"],
            failed=self._outcome_counts[name, "failed"],
            dropped=self._outcome_counts[name, "dropped"],
        )

    def _get_waiting_metric(self, dispatcher: Dispatcher) -> float:
        with suppress(StorageError), self._database.read_transaction() as db:
            return backlog.get_backlog_stats(db, dispatcher.queue_name)[0]
        return math.nan


def _get_reached_metric(dispatcher: Dispatcher) -> float:
    return math.nan if dispatcher.reached is None else dispatcher.reached
