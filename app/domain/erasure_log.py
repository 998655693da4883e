"""Logs erasures, so that events which still wait outside the database are erased too.

A plate is logged as a 20-bit fingerprint, which about one plate in a million shares. So the log
does not reveal the text, and is unlikely to match another waiting vehicle.
"""

import hashlib

from sqlalchemy import Connection, delete, func, select

from ..db.engines import build_upsert
from ..db.plate_keys import normalize_plate_key
from ..db.schema import erasures

_FINGERPRINT_BITS = 20


def compute_fingerprint(text: str) -> int:
    digest = hashlib.sha256(normalize_plate_key(text).encode()).digest()
    return int.from_bytes(digest) % 2**_FINGERPRINT_BITS


def record_erasure(db: Connection, text: str, timestamp: float) -> None:
    statement = build_upsert(db, erasures).values(
        fingerprint=compute_fingerprint(text), time=timestamp
    )
    db.execute(
        statement.on_conflict_do_update(index_elements=["fingerprint"], set_={"time": timestamp})
    )


def get_erasures_since(db: Connection, timestamp: float) -> dict[int, float]:
    """The timestamp of each erasure from `timestamp` on, by fingerprint."""
    rows = db.execute(select(erasures).where(erasures.c.time >= timestamp))
    return {row.fingerprint: row.time for row in rows}


def get_latest_erasure_time(db: Connection) -> float:
    """0 if there is none."""
    return db.scalar(select(func.max(erasures.c.time))) or 0.0


def delete_erasures_before(db: Connection, timestamp: float) -> None:
    db.execute(delete(erasures).where(erasures.c.time < timestamp))
