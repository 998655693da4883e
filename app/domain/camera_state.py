"""A camera's stored tracker state, and the erasure of a plate from it."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import NotRequired, TypedDict

from plate_locator.tracking.state import State

from ..db.plate_keys import normalize_plate_key
from .checkpoints import Checkpoint

JournalPosition = tuple[str, int]
"""The name of the journal that a checkpoint came from, and its sequence number there."""
NO_JOURNAL_POSITION: JournalPosition = "", 0


class CameraState(TypedDict):
    """The JSON in the column `cameras.state`. Renaming a key needs a migration."""

    prefix: str
    """Makes the tracker's vehicle numbers unique in the database."""
    seconds: float
    session: object
    pictures: list[list[int | str]]
    """For each kept observation: its number, and the digests of its crop and its scene."""
    mark: NotRequired[list[str | int]]
    """The `JournalPosition` of the last checkpoint that came from frames, not from a timeout."""
    erased: NotRequired[list[int]]
    """Erased vehicles that a stream's subprocess may still be tracking."""


def get_tracker_json(state: CameraState | None) -> str | None:
    """The `saved` argument of `Session`."""
    return json.dumps(state["session"]) if state else None


def get_journal_position(state: CameraState | None) -> JournalPosition:
    journal_name, number = state.get("mark", NO_JOURNAL_POSITION) if state else NO_JOURNAL_POSITION
    return str(journal_name), int(number)


def format_vehicle_id(prefix: str, number: int) -> str:
    return f"{prefix}-{number}"


def erase_plate_from_state(state: CameraState, key: str, vehicles: Collection[str]) -> CameraState:
    """`state` without `key` and the tracks of `vehicles`. The same object if nothing changes."""
    tracker = State.from_json(json.dumps(state["session"]))
    original_json = tracker.to_json()
    erased_tracks = [
        track
        for track in tracker.tracks
        if key in (track.votes.leader, normalize_plate_key(track.best.plate.text or ""))
        or format_vehicle_id(state["prefix"], track.vehicle or 0) in vehicles
    ]
    tracker.tracks = [track for track in tracker.tracks if track not in erased_tracks]
    for track in tracker.tracks:
        votes, plate = track.votes, track.best.plate
        votes.candidates = [
            each for each in votes.candidates if normalize_plate_key(each.spelling) != key
        ]
        alternatives = tuple(
            each for each in plate.alternatives if normalize_plate_key(each.text) != key
        )
        track.best.plate = replace(plate, alternatives=alternatives)
    if tracker.to_json() == original_json:
        return state
    changed = state.copy()
    changed["session"] = json.loads(tracker.to_json())
    if erased_tracks:  # the other tracks' scenes may show the plate too
        kept_numbers = {track.best.number for track in tracker.tracks}
        changed["pictures"] = [each[:2] for each in state["pictures"] if each[0] in kept_numbers]
        changed["erased"] = [
            *state.get("erased", ()),
            *(t.vehicle for t in erased_tracks if t.vehicle),
        ]
    return changed


def filter_erased_vehicles(
    checkpoint: Checkpoint, erased: Collection[int]
) -> tuple[Checkpoint, list[int]]:
    """`checkpoint` without the `erased` vehicles, and those of them that it still tracks.

    A scene that may show one of them is left out too.
    """
    if not erased:
        return checkpoint, []
    tracker = State.from_json(checkpoint.saved)
    erased_tracks = [track for track in tracker.tracks if track.vehicle in erased]
    tracker.tracks = [track for track in tracker.tracks if track not in erased_tracks]
    events = [event for event in checkpoint.events if event.vehicle not in erased]
    images = checkpoint.pictures
    if erased_tracks or len(events) < len(checkpoint.events):
        images = {number: (crop, b"") for number, (crop, _) in images.items()}
    filtered = replace(
        checkpoint,
        saved=tracker.to_json(),
        events=events,
        pictures=images,
        release=[*checkpoint.release, *(track.best.number for track in erased_tracks)],
    )
    return filtered, [track.vehicle for track in erased_tracks if track.vehicle]
