"""Stores events with their images and list matches, and reads them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, insert, select, update

from plate_locator.reading.voting import CONFIDENT_SCORE

from ..db.errors import NotFoundError
from ..db.plate_keys import index_key, normalize_plate_key
from ..db.schema import events, matches, pictures, totals
from ..db.timestamps import format_timestamp_us
from .lists import Match, find_matches

Event = dict[str, Any]
"""An event as the API and the sinks serialize it."""
ImageKind = Literal["crop", "scene"]
_DEFAULT_FIELDS: Event = {"text": None, "text_score": None, "direction": None, "zones": []}
# Left out of the column `fields`. All but the last have their own columns. `alternatives` holds
# other plates' texts, which an erasure would miss.
_EXCLUDED_FIELDS = ("id", "event", "vehicle", "camera", "time", "crop", "scene", "alternatives")


@dataclass(frozen=True)
class NewEvent:
    fields: Mapping[str, Any]
    """As `watch` prints them.

    `event` and `vehicle` are required, and `vehicle` must be unique across cameras. Storing sets
    `id`, `camera`, `time`, `lists`, `matches`, `crop` and `scene`.
    """
    crop: bytes | None = None
    """A JPEG, as `scene` is."""
    scene: bytes | None = None


def insert_event(db: Connection, camera: str, event: NewEvent, timestamp_us: int) -> Row[Any]:
    """The caller must hold `lock_site_tables`."""
    fields = _DEFAULT_FIELDS | {
        name: value for name, value in event.fields.items() if name not in _EXCLUDED_FIELDS
    }
    is_confident = fields["text"] and (fields["text_score"] or 0) >= CONFIDENT_SCORE
    list_matches = find_matches(db, camera, fields["text"], timestamp_us) if is_confident else []
    key = normalize_plate_key(fields["text"] or "") or None
    values = {
        "id": _allocate_event_id(db, timestamp_us),
        "camera": camera,
        "vehicle": event.fields["vehicle"],
        "kind": event.fields["event"],
        "key": key,
        "crop": _insert_image(db, event.crop),
        "scene": _insert_image(db, event.scene),
        "fields": fields | build_match_fields(list_matches),
    }
    row = db.execute(insert(events).returning(events), values).one()
    db.execute(update(totals).values(events=totals.c.events + 1))
    index_event(db, row, key, list_matches)
    return row


def build_match_fields(list_matches: Sequence[Match]) -> dict[str, Any]:
    return {
        "lists": [match.list for match in list_matches],
        "matches": [
            {"list": m.list, "label": m.label, "forgiven": m.forgiven} for m in list_matches
        ],
    }


def index_event(
    db: Connection, event: Row[Any], key: str | None, list_matches: Sequence[Match]
) -> None:
    if key:
        index_key(db, key)
    for match in list_matches:
        row = {"list": match.list, "event": event.id, "listed_key": match.listed_key}
        db.execute(insert(matches), row | {"camera": event.camera, "kind": event.kind, "key": key})


def serialize_event(row: Row[Any]) -> Event:
    return {
        "id": str(row.id),
        "event": row.kind,
        "vehicle": row.vehicle,
        "camera": row.camera,
        "time": format_timestamp_us(row.id),
        **row.fields,
        "crop": row.crop and f"/v1/events/{row.id}/crop",
        "scene": row.scene and f"/v1/events/{row.id}/scene",
    }


def get_event_row(db: Connection, event_id: int) -> Row[Any]:
    if row := db.execute(select(events).where(events.c.id == event_id)).first():
        return row
    raise NotFoundError("there is no event with this id; it may have been deleted")


def get_event_image(db: Connection, event_id: int, kind: ImageKind) -> bytes:
    digest = getattr(get_event_row(db, event_id), kind)
    if jpeg := db.scalar(select(pictures.c.jpeg).where(pictures.c.digest == digest)):
        return bytes(jpeg)
    raise NotFoundError(f"this event has no {kind}")


def get_recent_events(db: Connection, camera: str, count: int) -> list[tuple[str, object]]:
    """The kind and the vehicle of each, newest first."""
    query = select(events.c.kind, events.c.vehicle).where(events.c.camera == camera)
    rows = db.execute(query.order_by(events.c.id.desc()).limit(count))
    return [(row.kind, row.vehicle) for row in rows]


def compute_digest(jpeg: bytes) -> str:
    return hashlib.sha256(jpeg).hexdigest()[:32]


def _allocate_event_id(db: Connection, timestamp_us: int) -> int:
    """The next id in that millisecond, or in the next one that has not used all 1000."""
    while True:
        is_in_millisecond = events.c.id.between(timestamp_us, timestamp_us + 999)
        last_id = db.scalar(select(func.max(events.c.id)).where(is_in_millisecond))
        if last_id != timestamp_us + 999:
            return timestamp_us if last_id is None else last_id + 1
        timestamp_us += 1000


def _insert_image(db: Connection, jpeg: bytes | None) -> str | None:
    if not jpeg:
        return None
    digest = compute_digest(jpeg)
    if not db.scalar(select(pictures.c.digest).where(pictures.c.digest == digest)):
        db.execute(insert(pictures), {"digest": digest, "jpeg": jpeg})
        db.execute(update(totals).values(picture_bytes=totals.c.picture_bytes + len(jpeg)))
    return digest
