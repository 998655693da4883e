"""Deletes records in batches: those that are too old, over the size limit, or a camera's."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from sqlalchemy import Connection, delete, func, or_, select, update

from ..db.database import lock_site_tables
from ..db.schema import cameras, events, held_pictures, last_frames, pictures, totals, visits
from .deletion import delete_events, delete_visits

EVENT_BYTES = 1200
"""The estimated size of an event in the tables and their indexes, without its images."""
_BATCH_SIZE = 100  # new events wait while a batch is deleted


def get_stored_bytes(db: Connection) -> int:
    """Computed from counters, since PostgreSQL's files do not shrink when rows are deleted."""
    return db.scalar(select(totals.c.events * EVENT_BYTES + totals.c.picture_bytes)) or 0


def delete_expired_batch(db: Connection, cutoff_us: int) -> int:
    """Delete a batch of events and of ended visits from before `cutoff_us`. Returns the count."""
    lock_site_tables(db)
    expired_events = (
        select(events.c.id).where(events.c.id < cutoff_us).order_by(events.c.id).limit(_BATCH_SIZE)
    )
    expired_visits = select(visits.c.id).where(
        visits.c.id < cutoff_us,
        visits.c.status != "inside",
        func.coalesce(visits.c.exited, visits.c.id) < cutoff_us,
    )
    expired_visits = expired_visits.order_by(visits.c.id).limit(_BATCH_SIZE)
    deleted_rows = (
        delete_events(db, events.c.id.in_(expired_events)),
        delete_visits(db, visits.c.id.in_(expired_visits)),
    )
    return sum(map(len, deleted_rows))


def find_camera_visits(
    db: Connection, camera_ids: Collection[str], before_us: int
) -> Sequence[int]:
    """The ids of the visits that began or ended at one of these cameras."""
    has_camera = visits.c.entry_camera.in_(camera_ids) | visits.c.exit_camera.in_(camera_ids)
    return db.scalars(select(visits.c.id).where(has_camera, visits.c.id < before_us)).all()


def delete_camera_batch(
    db: Connection, camera_ids: Collection[str], before_us: int, visit_ids: Iterator[int]
) -> int:
    """Delete a batch of these cameras' events, and of `visit_ids`. Returns the count."""
    lock_site_tables(db)
    camera_events = select(events.c.id).where(
        events.c.camera.in_(camera_ids), events.c.id < before_us
    )
    batch = list(islice(visit_ids, _BATCH_SIZE))
    delete_visits(db, visits.c.id.in_(batch))
    return len(batch) + len(delete_events(db, events.c.id.in_(camera_events.limit(_BATCH_SIZE))))


def delete_expired_camera_state(db: Connection, cutoff: float) -> None:
    """Delete tracker states, held images and previews from before `cutoff`.

    A track in a bay has no timeout, so nothing else would delete those of an idle camera.
    """
    is_idle = cameras.c.state.is_not(None) & (cameras.c.frame_time < cutoff)
    tables = held_pictures, last_frames
    owners = (cameras.c.id.in_(select(t.c.camera).where(t.c.time < cutoff)) for t in tables)
    stale = select(cameras.c.id).where(or_(is_idle, *owners)).order_by(cameras.c.id)
    if locked_ids := db.scalars(stale.with_for_update()).all():
        _reset_trackers(db, db.scalars(select(cameras.c.id).where(is_idle)).all())
        for table in tables:
            db.execute(delete(table).where(table.c.camera.in_(locked_ids), table.c.time < cutoff))


def find_cutoff_to_free(db: Connection, excess_bytes: int) -> int | None:
    """The cutoff that deletes about `excess_bytes`, or one batch. None if there is no event."""
    sizes = (
        select(func.length(pictures.c.jpeg)).where(pictures.c.digest == column).scalar_subquery()
        for column in (events.c.crop, events.c.scene)
    )
    cutoff_us = None
    oldest_rows = db.execute(
        select(events.c.id, *sizes).order_by(events.c.id).limit(_BATCH_SIZE)
    ).all()
    for event_id, crop, scene in oldest_rows:
        if excess_bytes > 0:
            cutoff_us = event_id + 1
            excess_bytes -= EVENT_BYTES + (crop or 0) + (scene or 0)
    return cutoff_us


def _reset_trackers(db: Connection, camera_ids: Collection[str]) -> None:
    db.execute(update(cameras).where(cameras.c.id.in_(camera_ids)).values(state=None, due=None))
    db.execute(delete(held_pictures).where(held_pictures.c.camera.in_(camera_ids)))
