"""Loads a camera's tracker from its row, and stores its checkpoints with their events."""

import json
import secrets
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import delete, insert, select

from plate_locator import Profile
from plate_locator.tracking import Session

from ..db import schema
from ..domain.camera_state import (
    CameraState,
    JournalPosition,
    filter_erased_vehicles,
    format_vehicle_id,
    get_journal_position,
    get_tracker_json,
)
from ..domain.cameras import Camera
from ..domain.checkpoints import Checkpoint
from ..domain.events import NewEvent, compute_digest
from ..domain.site import CameraTransaction, Site

_STREAM_GRACE_SECONDS = 40.0  # a stream's checkpoints may be 30 s apart


def load_session(camera: Camera, profile: Profile | None, state: CameraState | None) -> Session:
    return Session(pushed=not camera.url, profile=profile, saved=get_tracker_json(state))


def set_deadline(transaction: CameraTransaction, deadline: float | None) -> None:
    """A stream's subprocess ends its own tracks. `StoredTrackers` does so only if it has died."""
    grace_seconds = _STREAM_GRACE_SECONDS if transaction.camera.url else 0
    transaction.deadline = deadline and deadline + grace_seconds


def store_checkpoint(
    site: Site,
    transaction: CameraTransaction,
    checkpoint: Checkpoint,
    journal_position: JournalPosition | None = None,
    also_erased: Collection[int] = (),
) -> None:
    """Store the events with their images, and hold the images that later events may need.

    Args:
        journal_position: None for a checkpoint that did not come from a frame. The stored position
            is then kept, so that a stream's journal can continue from it.
        also_erased: Vehicles whose plates were erased while the checkpoint waited in a journal.
    """
    previous_state = transaction.state or CameraState(
        prefix=secrets.token_hex(6), seconds=0, session=None, pictures=[]
    )
    checkpoint, erased = filter_erased_vehicles(
        checkpoint, {*previous_state.get("erased", ()), *also_erased}
    )
    held_digests = {number: digests for number, *digests in previous_state["pictures"]}
    previous_digests = _flatten_digests(held_digests.values())
    jpegs = {compute_digest(jpeg): jpeg for pair in checkpoint.pictures.values() for jpeg in pair}
    digest_by_jpeg = {jpeg: digest for digest, jpeg in jpegs.items()}
    held_digests |= {
        n: [digest_by_jpeg[jpeg] for jpeg in pair] for n, pair in checkpoint.pictures.items()
    }

    db, table = transaction.db, schema.held_pictures
    is_camera = table.c.camera == transaction.camera.id
    event_digests = [held_digests.get(event.picture, []) for event in checkpoint.events]
    if missing_digests := _flatten_digests(event_digests) - jpegs.keys():
        rows = select(table.c.digest, table.c.jpeg).where(
            is_camera, table.c.digest.in_(missing_digests)
        )
        jpegs |= {digest: bytes(jpeg) for digest, jpeg in db.execute(rows)}

    for number in checkpoint.release:
        held_digests.pop(number, None)
    if released_digests := previous_digests - _flatten_digests(held_digests.values()):
        db.execute(delete(table).where(is_camera, table.c.digest.in_(released_digests)))
    timestamp = checkpoint.seconds
    if not transaction.camera.url:  # keeps events in order if pushes finish out of order
        timestamp = max(timestamp, min(previous_state["seconds"], site.get_timestamp()))
    for digest in _flatten_digests(held_digests.values()) - previous_digests:
        row = {
            "camera": transaction.camera.id,
            "digest": digest,
            "time": timestamp,
            "jpeg": jpegs[digest],
        }
        db.execute(insert(table), row)

    events = [
        NewEvent(
            event.fields | {"vehicle": format_vehicle_id(previous_state["prefix"], event.vehicle)},
            *(jpegs.get(str(digest)) for digest in digests),
        )
        for event, digests in zip(checkpoint.events, event_digests, strict=True)
    ]
    insert_new_events(site, transaction, events, timestamp)
    transaction.state = CameraState(
        prefix=previous_state["prefix"],
        seconds=timestamp,
        session=json.loads(checkpoint.saved),
        pictures=[[number, *digests] for number, digests in held_digests.items()],
        mark=list(journal_position or get_journal_position(previous_state)),
        erased=erased if journal_position else previous_state.get("erased", []),
    )
    set_deadline(transaction, checkpoint.due)


def insert_new_events(
    site: Site, transaction: CameraTransaction, events: Sequence[NewEvent], timestamp: float
) -> None:
    """Skip events of a kind that their vehicle already has, as after a journal's replay."""
    if events:
        table, vehicles = schema.events, {event.fields["vehicle"] for event in events}
        query = select(table.c.vehicle, table.c.kind).where(table.c.vehicle.in_(vehicles))
        existing = set(map(tuple, transaction.db.execute(query)))
        new_events = [
            each
            for each in events
            if (each.fields["vehicle"], each.fields["event"]) not in existing
        ]
        site.record_events(transaction, new_events, timestamp)


def _flatten_digests(pairs: Iterable[Iterable[object]]) -> set[str]:
    return {str(digest) for pair in pairs for digest in pair}
