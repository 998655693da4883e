"""An operator's correction of a text, which applies to all of that vehicle's events."""

from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from ..db.database import lock_site_tables
from ..db.plate_keys import delete_unused_keys, normalize_plate_key
from ..db.schema import events, matches
from ..db.timestamps import format_timestamp_us
from . import visits
from .cameras import find_camera
from .events import build_match_fields, get_event_row, index_event
from .lists import find_matches


def correct_vehicle_text(db: Connection, event_id: int, text: str, now_us: int) -> None:
    """Match lists and pair visits again. Nothing is delivered, so no barrier opens."""
    lock_site_tables(db)
    vehicle = get_event_row(db, event_id).vehicle
    rows = db.execute(select(events).where(events.c.vehicle == vehicle).order_by(events.c.id)).all()
    for row in rows:
        _correct_event(db, row, text, format_timestamp_us(now_us))
    camera = find_camera(db, rows[0].camera)
    visits.update_visit(db, camera.role if camera else None, rows[0], text)


def apply_earlier_correction(db: Connection, row: Row[Any]) -> Row[Any]:
    """Correct a new event if an operator corrected its vehicle while it was in view."""
    vehicle_fields = db.scalars(
        select(events.c.fields).where(events.c.vehicle == row.vehicle)
    ).all()
    if earlier := next((fields for fields in vehicle_fields if "corrected" in fields), None):
        _correct_event(db, row, earlier["text"], earlier["corrected"]["time"])
        return get_event_row(db, row.id)
    return row


def _correct_event(db: Connection, row: Row[Any], text: str, correction_time: str) -> None:
    # The original text and lists are kept, since a barrier acted on those.
    as_read = row.fields.get("corrected") or {name: row.fields[name] for name in ("text", "lists")}
    list_matches, key = find_matches(db, row.camera, text, row.id), normalize_plate_key(text)
    changes = {
        "text": text,
        "corrected": as_read | {"time": correction_time},
        **build_match_fields(list_matches),
    }
    columns = {"key": key, "key_as_read": normalize_plate_key(as_read["text"] or "") or None}
    db.execute(
        update(events).where(events.c.id == row.id).values(fields=row.fields | changes, **columns)
    )
    db.execute(delete(matches).where(matches.c.event == row.id))
    index_event(db, row, key, list_matches)
    delete_unused_keys(db, [row.key])
