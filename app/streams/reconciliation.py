"""Stores the events of a journal that conflicts with its camera's stored tracker state.

Another replica took the camera over, so both may have tracked some vehicles. Those keep their
stored ids, and get only the events that they lack.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection, select

from plate_locator.tracking import Session

from ..db.plate_keys import normalize_plate_key
from ..db.schema import events
from ..db.timestamps import to_microseconds
from ..domain import erasure_log
from ..domain.camera_state import filter_erased_vehicles, format_vehicle_id
from ..domain.checkpoints import Checkpoint, TrackerEvent, serialize_events
from ..domain.events import NewEvent
from ..domain.site import Site
from ..pipeline import checkpoint_storage
from .journal import Journal

_MARGIN_SECONDS = 20.0  # longer than a takeover


def reconcile_journal(site: Site, journal: Journal) -> None:
    """Idempotent, so it may be retried after a failure."""
    events_by_vehicle = defaultdict[int, list[tuple[float, TrackerEvent]]](list)
    first_timestamp = journal.timestamp
    for checkpoint, _ in _iterate_with_final_checkpoint(journal):
        first_timestamp = min(first_timestamp, checkpoint.seconds)
        for event in checkpoint.events:
            events_by_vehicle[event.vehicle].append((checkpoint.seconds, event))
    origin = journal.origin
    vehicle_ids = {
        n: format_vehicle_id(origin.prefix, n) for n in events_by_vehicle if n <= origin.vehicles
    }
    with site.lock_camera(journal.camera) as transaction:
        erased_in_view = transaction.state.get("erased", ()) if transaction.state else ()
        erased = {number for number in erased_in_view if number <= origin.vehicles}
        for number in sorted(events_by_vehicle.keys() - vehicle_ids.keys()):
            own_id = format_vehicle_id(journal.name, number)
            duplicates = _find_duplicates(transaction.db, journal, events_by_vehicle[number])
            vehicle_ids[number] = next(
                (each for each in duplicates if each not in vehicle_ids.values()), own_id
            )

    images: dict[int, tuple[bytes, bytes]] = {}
    for checkpoint, is_final in _iterate_with_final_checkpoint(journal):
        with site.lock_camera(journal.camera) as transaction:
            erased |= journal.find_erased_vehicles(
                erasure_log.get_erasures_since(transaction.db, first_timestamp)
            )
            filtered, _ = filter_erased_vehicles(checkpoint, erased)
            images |= filtered.pictures
            new_events = [
                NewEvent(event.fields | {"vehicle": vehicle}, *images.get(event.picture, ()))
                for event in filtered.events
                # The other replica gives `left` to the vehicles that it tracks.
                if (vehicle := vehicle_ids[event.vehicle]).startswith(journal.name) or not is_final
            ]
            checkpoint_storage.insert_new_events(site, transaction, new_events, checkpoint.seconds)
        for number in checkpoint.release:
            images.pop(number, None)


def _iterate_with_final_checkpoint(journal: Journal) -> Iterator[tuple[Checkpoint, bool]]:
    """Each with whether it is the added final one, which ends the remaining tracks."""
    last = None
    for _, last in journal.iterate_checkpoints():
        yield last, False
    if last:
        final_events = serialize_events(Session(saved=last.saved).finish().events)
        yield replace(last, events=final_events, pictures={}), True


def _find_duplicates(
    db: Connection, journal: Journal, vehicle_events: list[tuple[float, TrackerEvent]]
) -> Iterator[str]:
    """The other tracker's vehicles that had the same text, or also none, at about that time."""
    (first, _), (last, event) = vehicle_events[0], vehicle_events[-1]
    id_range = to_microseconds(first - _MARGIN_SECONDS), to_microseconds(last + _MARGIN_SECONDS)
    conditions = events.c.camera == journal.camera, events.c.id.between(*id_range)
    rows = db.execute(
        select(events.c.vehicle, events.c.key).where(*conditions).order_by(events.c.id)
    )
    for vehicle, key in {row.vehicle: row.key for row in rows}.items():
        prefix, _, number = vehicle.partition("-")
        is_earlier = prefix == journal.origin.prefix and int(number) <= journal.origin.vehicles
        is_ours = is_earlier or prefix == journal.name
        if not is_ours and (key or "") == normalize_plate_key(event.fields.get("text") or ""):
            yield vehicle
