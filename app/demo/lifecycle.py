"""Starts and removes the demo, and assigns each of its steps to one replica."""

from contextlib import suppress

from sqlalchemy import delete, select, update

from ..db import demo_names, schema
from ..db.engines import build_upsert
from ..db.errors import NotFoundError
from ..db.timestamps import match_due, to_microseconds
from ..domain import lists
from ..domain.site import Site
from . import script

_RETENTION_SECONDS = 3600  # so that the demo's events evict no real ones
_CLEANUP_INTERVAL_STEPS = 120


def start_demo(site: Site) -> None:
    """If it is running already, only its deleted cameras are restored."""
    for name, camera in script.build_cameras().items():
        if not site.find_camera(name):
            site.put_camera(name, camera)
    plates = script.build_list_entries()
    with site.database.write_transaction() as db:
        statement = build_upsert(db, schema.demo).values(id=1, step=0, due=site.get_timestamp())
        if db.execute(statement.on_conflict_do_nothing().returning(schema.demo.c.id)).first():
            lists.put_list(db, demo_names.LIST, plates, False)


def remove_demo(site: Site) -> None:
    if not site.database.exists:
        return
    with site.database.write_transaction() as db:
        db.execute(delete(schema.demo))
        with suppress(NotFoundError):
            lists.delete_list(db, demo_names.LIST)
    for name in demo_names.CAMERAS:
        with suppress(NotFoundError):
            site.delete_camera(name, with_records=True)


def claim_due_frames(site: Site) -> dict[str, list[bytes]]:
    """Advance the demo if a step is due, and return that step's JPEGs by camera."""
    table, now = schema.demo, site.get_timestamp()
    is_due = match_due(table.c.due, now, script.STEP_SECONDS)
    if not site.database.exists:
        return {}
    with site.database.read_transaction() as db:
        if not db.scalar(select(table.c.id).where(is_due)):
            return {}
    with site.database.write_transaction(durable=False) as db:
        step_update = update(table).where(is_due)
        step_update = step_update.values(step=table.c.step + 1, due=now + script.STEP_SECONDS)
        if (step_count := db.scalar(step_update.returning(table.c.step))) is None:
            return {}
    if step_count % _CLEANUP_INTERVAL_STEPS == 0:
        site.delete_records(demo_names.CAMERAS, to_microseconds(now - _RETENTION_SECONDS))
    return script.render_step(step_count - 1)
