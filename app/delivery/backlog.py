"""The outbox's rows: building, measuring and pruning them."""

import json
import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, delete, func, select

from ..db.database import Database
from ..db.plate_keys import normalize_plate_key
from ..db.schema import deliveries

_ROW_OVERHEAD_BYTES = 300  # the other columns, and the indexes
_BATCH_SIZE = 500


def build_delivery_row(
    queue_name: str,
    event: dict[str, Any],
    crop: bytes | None,
    scene: bytes | None,
    timestamp: float,
) -> dict[str, Any]:
    plates = [event, *event.get("plates", ())]
    readings = plates + [each for plate in plates for each in plate.get("alternatives", ())]
    keys = {normalize_plate_key(each["text"]) for each in readings if each.get("text")}
    return {
        "receiver": queue_name,
        "camera": event["camera"],
        "id": event.get("id") or uuid.uuid4().hex,
        "time": timestamp,
        "size": _ROW_OVERHEAD_BYTES + len(json.dumps(event)) + len(crop or b"") + len(scene or b""),
        "vehicle": event.get("vehicle"),
        "plate_keys": f" {' '.join(keys)} ",
        "event": event,
        "crop": crop,
        "scene": scene,
    }


def get_backlog_stats(db: Connection, queue_name: str) -> tuple[int, float | None]:
    """The number of waiting deliveries, and the timestamp of the oldest."""
    is_own_row = deliveries.c.receiver == queue_name
    count = db.scalar(select(func.count()).where(is_own_row)) or 0
    return count, db.scalar(select(func.min(deliveries.c.time)).where(is_own_row))


def get_backlog_bytes(db: Connection) -> int:
    return db.scalar(select(func.sum(deliveries.c.size))) or 0


def delete_camera_deliveries(db: Connection, camera: str) -> None:
    db.execute(delete(deliveries).where(deliveries.c.camera == camera))


def find_expired(timestamp: float, db: Connection) -> list[int]:
    """The numbers of the deliveries from before `timestamp`."""
    return list(db.scalars(select(deliveries.c.number).where(deliveries.c.time < timestamp)))


def find_overflow(max_bytes: int, db: Connection) -> list[int]:
    """The numbers to delete to fit in `max_bytes`: oldest first, and `frame` before others."""
    excess_bytes, numbers = get_backlog_bytes(db) - max_bytes, []
    for condition in (deliveries.c.vehicle.is_(None), deliveries.c.vehicle.is_not(None)):
        rows = select(deliveries.c.number, deliveries.c.size).where(condition)
        last_number = 0
        while excess_bytes > 0:
            batch = rows.where(deliveries.c.number > last_number).order_by(deliveries.c.number)
            if not (batch_rows := db.execute(batch.limit(_BATCH_SIZE)).all()):
                break
            for last_number, size in batch_rows:
                if excess_bytes > 0:
                    numbers.append(last_number)
                    excess_bytes -= size
    return numbers


def delete_deliveries(
    database: Database, find_numbers: Callable[[Connection], list[int]]
) -> Counter[str]:
    """Delete what `find_numbers` returns, in batches. Returns the count for each queue name."""
    with database.read_transaction() as db:
        numbers = find_numbers(db)
    deleted_counts: Counter[str] = Counter()
    for start in range(0, len(numbers), _BATCH_SIZE):
        is_in_batch = deliveries.c.number.in_(numbers[start : start + _BATCH_SIZE])
        with database.write_transaction(durable=False) as db:
            deleted_counts.update(
                db.scalars(delete(deliveries).where(is_in_batch).returning(deliveries.c.receiver))
            )
    return deleted_counts
