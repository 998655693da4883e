"""Pairs entries with exits. Changing a visit requires `lock_site_tables`."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from plate_locator import OptionError

from ..db.database import lock_site_tables
from ..db.demo_names import match_demo_status
from ..db.errors import NotFoundError
from ..db.plate_keys import delete_unused_keys, index_key, normalize_plate_key
from ..db.schema import visits
from ..db.timestamps import format_timestamp_us
from .cameras import Role
from .fuzzy_matching import is_one_edit_apart, match_fuzzy_candidates

VisitStatus = Literal["inside", "left", "missed_entry", "missed_exit", "expired", "closed"]


class Visit(TypedDict):
    """`seconds` is the stay, or the stay so far. `exit_text` may be one character off `text`."""

    id: str
    text: str
    status: VisitStatus
    entered: str | None
    exited: str | None
    seconds: float | None
    entry_camera: str | None
    entry_event: str | None
    exit_camera: str | None
    exit_event: str | None
    exit_text: str | None


@dataclass(frozen=True)
class Passage:
    """One vehicle passing an entry or an exit camera."""

    role: Role
    event: int
    """The id, and so the time, of its first event that had a text."""
    camera: str
    vehicle: str
    text: str


def update_visit(db: Connection, role: Role | None, event: Row[Any], text: str) -> None:
    """Pair the event's vehicle under `text`. If it had another text, it is paired again."""
    has_vehicle = (visits.c.entry_vehicle == event.vehicle) | (
        visits.c.exit_vehicle == event.vehicle
    )
    if visit := db.execute(select(visits).where(has_vehicle)).first():
        _revise_visit(db, visit, event.vehicle, text)
    elif role:
        _pair_passage(db, Passage(role, event.id, event.camera, event.vehicle, text))


def _revise_visit(db: Connection, visit: Row[Any], vehicle: str, text: str) -> None:
    before = _get_passages(visit)
    after = [replace(each, text=text) if each.vehicle == vehicle else each for each in before]
    if after == before:
        return
    if visit.status == "closed":
        _update_columns(db, visit.id, text=text, key=normalize_plate_key(text))
    else:
        db.execute(delete(visits).where(visits.c.id == visit.id))
        for passage in after:
            _pair_passage(db, passage)
    delete_unused_keys(db, [visit.key])


def _pair_passage(db: Connection, passage: Passage) -> None:
    """Start or end a visit. After a correction, a passage may be older than others of its plate."""
    (_pair_entry if passage.role == "entry" else _pair_exit)(db, passage)


def _pair_entry(db: Connection, entry: Passage) -> None:
    same_plate = _match_pairable(entry) & (visits.c.key == normalize_plate_key(entry.text))
    earlier = _find_first_visit(db, same_plate & (visits.c.id < entry.event), visits.c.id.desc())
    later = _find_first_visit(db, same_plate & (visits.c.id > entry.event), visits.c.id.asc())
    if earlier and earlier.status == "inside":
        _update_columns(db, earlier.id, status="missed_exit", ended=entry.event)
    end = {"status": "missed_exit", "ended": later.id} if later else {"status": "inside"}
    _insert_visit(db, entry, entry_camera=entry.camera, entry_vehicle=entry.vehicle, **end)
    if later and later.status == "missed_entry":
        db.execute(delete(visits).where(visits.c.id == later.id))
        _update_columns(
            db, entry.event, status="left", **_build_exit_columns(*_get_passages(later))
        )


def _pair_exit(db: Connection, exit_passage: Passage) -> None:
    key = normalize_plate_key(exit_passage.text)
    before = _match_pairable(exit_passage) & (visits.c.id < exit_passage.event)
    visit = _find_first_visit(db, (visits.c.key == key) & before, visits.c.id.desc())
    if visit is None or visit.exit_vehicle:
        inside = visits.c.status == "inside", before, match_fuzzy_candidates(visits.c.key, key)
        rows = db.execute(select(visits).where(*inside))
        candidates = [row for row in rows if is_one_edit_apart(row.key, key)]
        visit = candidates[0] if len(candidates) == 1 else None  # several matches are ambiguous
    if visit:
        _update_columns(db, visit.id, status="left", **_build_exit_columns(exit_passage))
    else:
        _insert_visit(db, exit_passage, status="missed_entry", **_build_exit_columns(exit_passage))


def _match_pairable(passage: Passage) -> ColumnElement[bool]:
    return match_demo_status(
        func.coalesce(visits.c.entry_camera, visits.c.exit_camera), passage.camera
    )


def close_visit(db: Connection, visit_id: int, exited_us: int) -> None:
    """Close a visit whose exit was missed. A visit that has an exit is not changed."""
    lock_site_tables(db)
    if get_visit_row(db, visit_id).exit_vehicle is None:
        if exited_us < visit_id // 1000 * 1000:
            raise OptionError("exited: it is before the vehicle entered")
        _update_columns(
            db, visit_id, status="closed", exited=exited_us, ended=max(exited_us, visit_id)
        )


def expire_visits(db: Connection, now_us: int, max_stay_us: int) -> None:
    stale = visits.c.status == "inside", visits.c.id < now_us - max_stay_us
    ended = visits.c.id + max_stay_us
    db.execute(update(visits).where(*stale).values(status="expired", ended=ended))


def count_inside(db: Connection) -> int:
    return db.scalar(select(func.count()).where(visits.c.status == "inside")) or 0


def get_visit_row(db: Connection, visit_id: int) -> Row[Any]:
    if row := db.execute(select(visits).where(visits.c.id == visit_id)).first():
        return row
    raise NotFoundError("there is no visit with this id; it may have been deleted")


def serialize_visit(row: Row[Any], now_us: int) -> Visit:
    entered = row.id if row.entry_vehicle else None
    end = now_us if row.status == "inside" else row.exited
    return {
        "id": str(row.id),
        "text": row.text,
        "status": row.status,
        "entered": format_timestamp_us(entered) if entered else None,
        "exited": row.exited and format_timestamp_us(row.exited),
        "seconds": round(max(end - entered, 0) / 1e6, 1) if entered and end else None,
        "entry_camera": row.entry_camera,
        "entry_event": str(entered) if entered else None,
        "exit_camera": row.exit_camera,
        "exit_event": row.exit_vehicle and str(row.exited),
        "exit_text": row.exit_text,
    }


def _get_passages(visit: Row[Any]) -> list[Passage]:
    both = (
        Passage("entry", visit.id, visit.entry_camera, visit.entry_vehicle, visit.text),
        Passage("exit", visit.exited, visit.exit_camera, visit.exit_vehicle, visit.exit_text),
    )
    return [passage for passage in both if passage.vehicle]


def _build_exit_columns(exit_passage: Passage) -> dict[str, Any]:
    return {
        "exited": exit_passage.event,
        "ended": exit_passage.event,
        "exit_camera": exit_passage.camera,
        "exit_vehicle": exit_passage.vehicle,
        "exit_text": exit_passage.text,
    }


def _find_first_visit(
    db: Connection, condition: ColumnElement[bool], order: ColumnElement[Any]
) -> Row[Any] | None:
    return db.execute(select(visits).where(condition).order_by(order).limit(1)).first()


def _insert_visit(db: Connection, first: Passage, **columns: Any) -> None:
    key = normalize_plate_key(first.text)
    db.execute(insert(visits), {"id": first.event, "text": first.text, "key": key, **columns})
    index_key(db, key)


def _update_columns(db: Connection, visit_id: int, **columns: Any) -> None:
    db.execute(update(visits).where(visits.c.id == visit_id).values(**columns))
