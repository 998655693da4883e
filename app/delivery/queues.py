"""The outbox's queues: one for each camera and sink, leased to one sender thread at a time.

Appending to a queue and taking from it both lock its row first. So deliveries are numbered in
commit order, and a queue is never deleted while a delivery is being appended.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Table,
    case,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from ..db.engines import build_upsert
from ..db.schema import deliveries, queues
from ..db.timestamps import match_due

LEASE_SECONDS = 5.0
"""A dispatcher renews its leases every second. If it is killed, another takes over after this."""
MAX_BACKOFF_SECONDS = 30.0


@dataclass(frozen=True)
class Lease:
    receiver: str
    camera: str
    holder: str
    failures: int


def append_delivery(db: Connection, delivery: dict[str, Any], now: float, is_urgent: bool) -> None:
    """With `is_urgent`, the queue's backoff delay ends, since the sink may be reachable again."""
    queue = {"receiver": delivery["receiver"], "camera": delivery["camera"]}
    due = case((queues.c.holder.is_(None), now), else_=queues.c.due) if is_urgent else queues.c.due
    statement = build_upsert(db, queues).values(**queue, due=now, failures=0)
    db.execute(statement.on_conflict_do_update(index_elements=list(queue), set_={"due": due}))
    db.execute(insert(deliveries), delivery)


def has_due_queue(db: Connection, receiver: str, now: float) -> bool:
    return db.scalar(select(queues.c.camera).where(_match_due(receiver, now)).limit(1)) is not None


def has_active_queue(db: Connection, receiver: str, now: float) -> bool:
    """Whether a queue is leased, due, or not backing off.

    `due` alone is not enough: a queue that was released just after `now` is due just after it.
    """
    is_running = queues.c.holder.is_not(None) | (queues.c.failures == 0)
    running = (queues.c.receiver == receiver) & is_running
    active_queues = select(queues.c.camera).where(running | _match_due(receiver, now))
    return db.scalar(active_queues.limit(1)) is not None


def claim_queues(db: Connection, receiver: str, now: float, max_count: int) -> list[Lease]:
    """Lease up to `max_count` queues, those that have been due longest first."""
    due = select(queues).where(_match_due(receiver, now)).order_by(queues.c.due).limit(max_count)
    rows = db.execute(due.with_for_update(skip_locked=True)).all()
    leases = [Lease(receiver, row.camera, secrets.token_hex(8), row.failures) for row in rows]
    for lease in leases:
        lease_values = {"holder": lease.holder, "due": now + LEASE_SECONDS}
        db.execute(update(queues).where(_match_queue(queues, lease)).values(lease_values))
    return leases


def renew_leases(db: Connection, leases: Collection[Lease], now: float) -> None:
    for lease in leases:
        db.execute(update(queues).where(_match_lease(lease)).values(due=now + LEASE_SECONDS))


def get_next_delivery(db: Connection, lease: Lease) -> Row[Any] | None:
    first_number = (
        select(func.min(deliveries.c.number))
        .where(_match_queue(deliveries, lease))
        .scalar_subquery()
    )
    return db.execute(select(deliveries).where(deliveries.c.number == first_number)).first()


def defer_queue(db: Connection, lease: Lease, until: float) -> None:
    """Release a queue whose next delivery failed, and back off until `until`."""
    backoff_values = {"holder": None, "due": until, "failures": lease.failures + 1}
    db.execute(update(queues).where(_match_lease(lease)).values(backoff_values))


def complete_delivery(
    db: Connection, lease: Lease, delivery_number: int | None, now: float
) -> None:
    """Delete the delivery, and release the queue. An empty queue is deleted."""
    released = update(queues).where(_match_lease(lease)).values(holder=None, due=now, failures=0)
    was_held = db.execute(released).rowcount
    db.execute(delete(deliveries).where(deliveries.c.number == delivery_number))
    remaining = select(deliveries.c.number).where(_match_queue(deliveries, lease)).limit(1)
    if was_held and db.scalar(remaining) is None:
        db.execute(delete(queues).where(_match_queue(queues, lease)))


def delete_idle_queues(db: Connection, due_before: float) -> None:
    """Delete the empty queues that no process has served since `due_before`."""
    has_delivery = (
        deliveries.c.receiver == queues.c.receiver,
        deliveries.c.camera == queues.c.camera,
    )
    idle = select(queues.c.receiver, queues.c.camera).where(queues.c.due < due_before)
    for receiver, camera in db.execute(idle.with_for_update(skip_locked=True)).all():
        is_this_queue = queues.c.receiver == receiver, queues.c.camera == camera
        db.execute(delete(queues).where(*is_this_queue, ~exists().where(*has_delivery)))


def _match_due(receiver: str, now: float) -> ColumnElement[bool]:
    return (queues.c.receiver == receiver) & match_due(queues.c.due, now, MAX_BACKOFF_SECONDS)


def _match_queue(table: Table, lease: Lease) -> ColumnElement[bool]:
    return (table.c.receiver == lease.receiver) & (table.c.camera == lease.camera)


def _match_lease(lease: Lease) -> ColumnElement[bool]:
    return _match_queue(queues, lease) & (queues.c.holder == lease.holder)
