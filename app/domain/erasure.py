"""Erases everything that is stored about one plate."""

from typing import TypedDict

from sqlalchemy import Connection, delete, select, union, update

from ..db.database import lock_site_tables
from ..db.engines import build_in_clause
from ..db.plate_keys import normalize_plate_key
from ..db.schema import (
    cameras,
    deliveries,
    entries,
    events,
    held_pictures,
    last_frames,
    matches,
    pictures,
    visits,
)
from .camera_state import CameraState, erase_plate_from_state
from .deletion import delete_events, delete_unused_images, delete_visits


class Erased(TypedDict):
    """The number of deleted rows of each kind."""

    events: int
    visits: int
    list_entries: int
    deliveries: int


def erase_plate(db: Connection, text: str) -> Erased:
    """Delete every vehicle that was read as `text`, corrected to it, or fuzzily matched to it."""
    key = normalize_plate_key(text)
    states = select(cameras.c.id, cameras.c.state).order_by(cameras.c.id)
    camera_states = db.execute(states.with_for_update()).all()
    lock_site_tables(db)
    listed_as = select(events.c.vehicle).join(matches).where(matches.c.listed_key == key)
    read_as = select(events.c.vehicle).where((events.c.key == key) | (events.c.key_as_read == key))
    mentions_plate = deliveries.c.plate_keys.contains(f" {key} ")
    vehicles = set(
        db.scalars(union(listed_as, read_as, select(deliveries.c.vehicle).where(mentions_plate)))
    )
    has_vehicle = build_in_clause(visits.c.entry_vehicle, vehicles) | build_in_clause(
        visits.c.exit_vehicle, vehicles
    )
    deleted_visits = delete_visits(db, has_vehicle | (visits.c.key == key))
    vehicles |= {
        each for visit in deleted_visits for each in (visit.entry_vehicle, visit.exit_vehicle)
    }
    for camera, state in camera_states:
        if state and (changed := erase_plate_from_state(state, key, vehicles)) is not state:
            _update_camera_state(db, camera, changed)

    # A scene that shows the plate may also belong to another vehicle's event.
    scenes = set(
        db.scalars(select(events.c.scene).where(build_in_clause(events.c.vehicle, vehicles)))
    )
    jpegs = select(pictures.c.jpeg).where(build_in_clause(pictures.c.digest, scenes))
    db.execute(update(deliveries).where(deliveries.c.scene.in_(jpegs)).values(scene=None))
    db.execute(update(events).where(build_in_clause(events.c.scene, scenes)).values(scene=None))
    delete_unused_images(db, scenes)
    db.execute(delete(held_pictures).where(build_in_clause(held_pictures.c.digest, scenes)))
    db.execute(delete(last_frames))  # any preview may show the plate

    is_affected = build_in_clause(deliveries.c.vehicle, vehicles) | mentions_plate
    return Erased(
        events=len(delete_events(db, build_in_clause(events.c.vehicle, vehicles))),
        visits=len(deleted_visits),
        list_entries=db.execute(delete(entries).where(entries.c.key == key)).rowcount,
        deliveries=db.execute(delete(deliveries).where(is_affected)).rowcount,
    )


def _update_camera_state(db: Connection, camera_id: str, state: CameraState) -> None:
    db.execute(update(cameras).where(cameras.c.id == camera_id).values(state=state))
    kept_digests = [digest for _, *digests in state["pictures"] for digest in digests]
    is_camera = held_pictures.c.camera == camera_id
    db.execute(delete(held_pictures).where(is_camera, held_pictures.c.digest.not_in(kept_digests)))
