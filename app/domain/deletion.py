"""Deletes events and visits together with the images and index rows that only they use."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, union, update

from ..db.engines import build_in_clause
from ..db.plate_keys import delete_unused_keys
from ..db.schema import events, pictures, totals, visits


def delete_events(db: Connection, condition: ColumnElement[bool]) -> Sequence[Any]:
    columns = events.c.key, events.c.crop, events.c.scene
    if rows := db.execute(delete(events).where(condition).returning(*columns)).all():
        db.execute(update(totals).values(events=totals.c.events - len(rows)))
        delete_unused_keys(db, [row.key for row in rows])
        delete_unused_images(db, {each for row in rows for each in (row.crop, row.scene)})
    return rows


def delete_visits(db: Connection, condition: ColumnElement[bool]) -> Sequence[Any]:
    rows = db.execute(delete(visits).where(condition).returning(visits)).all()
    delete_unused_keys(db, [row.key for row in rows])
    return rows


def delete_unused_images(db: Connection, digests: Collection[str | None]) -> None:
    used = union(
        *(select(each).where(build_in_clause(each, digests)) for each in events.c["crop", "scene"])
    )
    unused = build_in_clause(pictures.c.digest, set(digests) - set(db.scalars(used)))
    freed_bytes = db.scalar(select(func.sum(func.length(pictures.c.jpeg))).where(unused)) or 0
    db.execute(delete(pictures).where(unused))
    db.execute(update(totals).values(picture_bytes=totals.c.picture_bytes - freed_bytes))
