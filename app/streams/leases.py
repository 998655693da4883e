"""Leases, which assign each pulled camera to one replica."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from ..db.schema import cameras, leases
from ..db.timestamps import match_due

LEASE_SECONDS = 6.0
_RENEW_BELOW_SECONDS = 4.5
_CLAIM_ALL_AFTER_SECONDS = 2.0


def needs_update(db: Connection, holder: str, now: float) -> bool:
    """Whether a lease is free, or one of `holder`'s must be renewed."""
    is_expiring = (leases.c.holder == holder) & (leases.c.until < now + _RENEW_BELOW_SECONDS)
    query = select(leases.c.camera).where(is_expiring | _match_free(now))
    return db.scalar(query.limit(1)) is not None


def renew_leases(db: Connection, holder: str, now: float, frame_times: Mapping[str, float]) -> None:
    own_leases = update(leases).where(leases.c.holder == holder)
    db.execute(own_leases.values(until=now + LEASE_SECONDS))
    if rows := [{"id": camera, "seconds": timestamp} for camera, timestamp in frame_times.items()]:
        each = own_leases.where(leases.c.camera == bindparam("id"))
        db.execute(each.values(frame_time=bindparam("seconds")), rows)


def claim_leases(db: Connection, holder: str, now: float) -> None:
    """Claim half of the free leases, leaving some to other replicas, and all that stay free."""
    query = select(leases.c.camera, leases.c.until).where(_match_free(now))
    free = db.execute(query.with_for_update(skip_locked=True)).all()
    claimed = [
        camera
        for index, (camera, until) in enumerate(free)
        if index % 2 == 0 or abs(now - until) > _CLAIM_ALL_AFTER_SECONDS
    ]
    if claimed:
        lease_values = {"holder": holder, "until": now + LEASE_SECONDS}
        db.execute(update(leases).where(leases.c.camera.in_(claimed)).values(lease_values))


def release_leases(db: Connection, holder: str, now: float) -> None:
    db.execute(update(leases).where(leases.c.holder == holder).values(holder=None, until=now))


def get_leased_cameras(db: Connection, holder: str) -> dict[str, Any]:
    """The settings of each camera that `holder` is to pull, as JSON."""
    query = select(cameras.c.id, cameras.c.settings).join(leases).where(leases.c.holder == holder)
    return {row.id: row.settings for row in db.execute(query)}


def _match_free(now: float) -> ColumnElement[bool]:
    return match_due(leases.c.until, now, LEASE_SECONDS)
