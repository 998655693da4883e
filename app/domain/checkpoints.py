"""A tracker's checkpoint. It imports no database library, so that subprocesses start quickly.

The field names are keys in the journal's files, so renaming one needs a migration.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plate_locator.tracking import Event


@dataclass(frozen=True)
class TrackerEvent:
    """A tracker's event, as plain data."""

    vehicle: int
    picture: int
    """The number of the vehicle's best observation."""
    fields: dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    """A tracker's state, and its output since the previous checkpoint."""

    seconds: float
    """Its Unix timestamp."""
    saved: str
    """The tracker's state, from `Session.to_json`."""
    due: float | None
    """The tracker's next deadline."""
    events: Sequence[TrackerEvent]
    pictures: Mapping[int, tuple[bytes, bytes]]
    """The crop and scene JPEGs of each newly kept observation, by its number."""
    release: Sequence[int]
    """The numbers of the observations whose images no later event needs."""


def serialize_events(events: Iterable[Event]) -> list[TrackerEvent]:
    return [TrackerEvent(event.vehicle, event.best.number, event.to_dict()) for event in events]
