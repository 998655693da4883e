"""The entry point for changing a site's cameras and events, and its periodic maintenance."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select, update

from ..db import schema
from ..db.database import Database, lock_site_tables
from ..db.demo_names import is_demo
from ..db.errors import StorageError
from ..db.timestamps import DAY_SECONDS, Clock, to_microseconds
from ..db.vacuum import request_rewrite, rewrite_if_requested, vacuum_incrementally
from ..delivery.outbox import Outbox
from ..delivery.superseding import MAX_RECENT_EVENTS, is_last_read_vehicle_in_view
from ..logs import log
from ..metrics import Metrics
from ..periodic_tasks import MAINTENANCE_INTERVAL_SECONDS, run_periodically
from ..settings import Settings
from . import camera_status, cameras, erasure_log, retention, visits
from .camera_cache import CameraCache
from .cameras import Camera
from .corrections import apply_earlier_correction
from .erasure import Erased, erase_plate
from .events import Event, NewEvent, get_recent_events, insert_event, serialize_event
from .rewrite_schedule import is_rewrite_due
from .search import END_OF_IDS

_CAMERA_CACHE_INTERVAL_SECONDS = 1.0
_REWRITE_INTERVAL_SECONDS = 600.0  # a failed attempt may block writes for a second


class Erasure(Erased):
    """How many of each were deleted. Without `rewritten`, traces are left in the files for now."""

    rewritten: bool


@dataclass
class CameraTransaction:
    """A write transaction that holds the lock on one camera's row."""

    db: Connection
    camera: Camera
    state: Any
    """JSON, or None for a new camera. It is written back when the transaction commits."""
    deadline: float | None
    """When `state` must next be updated if no frame arrives. It is written back too."""


class Site:
    """Thread-safe. Methods block, and may raise `StorageError`."""

    def __init__(self, settings: Settings, metrics: Metrics, clock: Clock = time.time) -> None:
        self._settings, self._metrics, self._clock = settings, metrics, clock
        self.database = Database(settings, metrics)
        self.outbox = Outbox(self.database, settings, metrics, self._get_real_camera_ids, clock)
        self.camera_cache = CameraCache(self.database)
        self._stop_event = threading.Event()

    def get_timestamp(self) -> float:
        return self._clock()

    def get_timestamp_us(self) -> int:
        return to_microseconds(self._clock())

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        """Run delivery and the periodic maintenance until the block ends."""
        with (
            closing(self.database),
            run_periodically(
                self.camera_cache.refresh,
                _CAMERA_CACHE_INTERVAL_SECONDS,
                "refreshing the camera cache",
            ),
            run_periodically(self.run_maintenance, MAINTENANCE_INTERVAL_SECONDS, "maintenance"),
            run_periodically(self.rewrite_if_due, _REWRITE_INTERVAL_SECONDS, "rewriting"),
            self.outbox.run_in_background(),
        ):
            try:
                yield
            finally:
                self._stop_event.set()

    def find_camera(self, camera_id: str) -> Camera | None:
        """With its secrets. None if it is unregistered. This does not create the database."""
        with self.database.read_transaction() as db:
            return cameras.find_camera(db, camera_id)

    def put_camera(self, camera_id: str, camera: Camera) -> Camera:
        with self.database.write_transaction() as db:
            camera = cameras.put_camera(db, camera_id, camera, self._clock())
            self.outbox.enqueue_notice(db, camera_id, "camera_added")
        self.camera_cache.add(camera_id)
        return camera

    def record_camera_error(self, camera_id: str, cause: str) -> None:
        """Show `cause` as the camera's last error."""
        with self.database.write_transaction(durable=False) as db:
            camera_status.record_error(db, camera_id, self._clock(), cause)

    def delete_camera(self, camera_id: str, with_records: bool = False) -> None:
        """Records are kept unless `with_records`. Raises `NotFoundError` if nothing is deleted."""
        if not self.database.exists:
            raise cameras.create_camera_not_found_error()
        with self.database.write_transaction() as db:
            was_registered = cameras.delete_camera(db, camera_id)
            if with_records:
                self.outbox.discard_camera(db, camera_id)
            if was_registered or with_records:
                self.outbox.enqueue_notice(db, camera_id, "camera_removed")
        count = self.delete_records([camera_id], END_OF_IDS) if with_records else 0
        if not (was_registered or count):
            raise cameras.create_camera_not_found_error()

    def delete_records(self, camera_ids: Sequence[str], before_us: int) -> int:
        """Delete these cameras' events, images and visits before `before_us`. Returns the count."""
        with self.database.read_transaction() as db:
            visit_ids = iter(retention.find_camera_visits(db, camera_ids, before_us))
        return self._delete_in_batches(
            lambda db: retention.delete_camera_batch(db, camera_ids, before_us, visit_ids)
        )

    @contextmanager
    def lock_camera(self, camera_id: str) -> Iterator[CameraTransaction]:
        """Lock a camera's row. Its state, events and deliveries are committed atomically.

        Keep the block short, with no detection or image encoding: SQLite has one writer at a time.

        Raises:
            NotFoundError: The camera is not registered.
        """
        table = schema.cameras
        with self.database.write_transaction() as db:
            is_camera = table.c.id == camera_id
            row = db.execute(select(table).where(is_camera).with_for_update()).first()
            if row is None:
                raise cameras.create_camera_not_found_error()
            camera = Camera.model_validate(row.settings)
            transaction = CameraTransaction(db, camera, row.state, row.due)
            yield transaction
            values = {"state": transaction.state, "due": transaction.deadline}
            db.execute(update(table).where(is_camera).values(values))

    def record_events(
        self,
        transaction: CameraTransaction,
        events: Sequence[NewEvent],
        timestamp: float | None = None,
    ) -> list[Event]:
        """Store events with their images, match lists, pair visits, and enqueue the deliveries.

        Args:
            timestamp: The events' Unix time; by default, now. `late` is measured from it.
        """
        db, camera, stored = transaction.db, transaction.camera, []
        timestamp = self._clock() if timestamp is None else timestamp
        if events:
            self.database.check_disk_space()
            lock_site_tables(db)
        for new_event in events:
            row = insert_event(db, camera.id, new_event, to_microseconds(timestamp))
            row = apply_earlier_correction(db, row)
            event = serialize_event(row)
            # The text of `appeared` is unconfirmed, and could close another vehicle's visit.
            if row.key and row.kind != "appeared":
                visits.update_visit(db, camera.role, row, event["text"])
            is_superseded = row.kind == "left" and is_last_read_vehicle_in_view(
                get_recent_events(db, camera.id, MAX_RECENT_EVENTS)
            )
            self.outbox.enqueue(
                db, event, new_event.crop, new_event.scene, timestamp, is_superseded
            )
            stored.append(event)
        return stored

    def erase_plate(self, text: str, rewrite_now: bool = False) -> Erasure:
        """Delete everything about a plate. A large database is rewritten later by default."""
        with self.database.write_transaction() as db:
            erasure = Erasure(**erase_plate(db, text), rewritten=False)
            erasure_log.record_erasure(db, text, self._clock())
            request_rewrite(db)
            rewrite_now = rewrite_now or is_rewrite_due(db, self._clock())
        try:
            if rewrite_now:
                rewrite_if_requested(self.database)
                erasure["rewritten"] = True
        except StorageError as error:
            log(logging.WARNING, "the database's files will be rewritten later", reason=str(error))
        log(logging.INFO, "a plate was erased", **erasure)
        return erasure

    def rewrite_if_due(self) -> None:
        """Run a rewrite that an erasure has deferred, if `is_rewrite_due`."""
        with self.database.read_transaction() as db:
            is_due = is_rewrite_due(db, self._clock())
        if is_due:
            rewrite_if_requested(self.database)

    def run_maintenance(self) -> None:
        """Expire visits, and delete what is past retention or over `max_stored_bytes`."""
        if not self.database.exists:
            return
        settings, now = self._settings, self._clock()
        max_record_bytes = settings.max_stored_bytes - self.outbox.prune_backlog()
        max_stay_days = min(settings.longest_stay_days, settings.retention_days)
        with self.database.write_transaction(durable=False) as db:
            lock_site_tables(db)
            visits.expire_visits(
                db, to_microseconds(now), to_microseconds(max_stay_days * DAY_SECONDS)
            )
        cutoff = now - settings.retention_days * DAY_SECONDS
        with self.database.write_transaction(durable=False) as db:
            retention.delete_expired_camera_state(db, cutoff)
            # Any waiting event that such an erasure applies to is itself past retention.
            erasure_log.delete_erasures_before(db, cutoff)
        self._delete_expired(to_microseconds(cutoff))
        evicted_count = 0
        while not self._stop_event.is_set():
            with self.database.read_transaction() as db:
                self._metrics.stored_bytes.set(size := retention.get_stored_bytes(db))
                excess = size - max_record_bytes
                cutoff_us = retention.find_cutoff_to_free(db, excess) if excess > 0 else None
            if cutoff_us is None:
                break
            evicted_count += self._delete_expired(cutoff_us)
        if evicted_count:
            log(
                logging.WARNING,
                "over MAX_STORED_BYTES: deleted the oldest records",
                count=evicted_count,
            )
        vacuum_incrementally(self.database)

    def _delete_expired(self, cutoff_us: int) -> int:
        return self._delete_in_batches(lambda db: retention.delete_expired_batch(db, cutoff_us))

    def _delete_in_batches(self, delete_batch: Callable[[Connection], int]) -> int:
        total, count = 0, 1
        while count and not self._stop_event.is_set():
            with self.database.write_transaction(durable=False) as db:
                total += (count := delete_batch(db))
            if count:
                time.sleep(0.01)  # the lock is not fair, so let a waiting writer take it
        return total

    def _get_real_camera_ids(self) -> list[str]:
        with self.database.read_transaction() as db:
            return [each for each in cameras.get_camera_ids(db) if not is_demo(each)]
