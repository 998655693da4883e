"""The values that a camera's session returns."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ..imaging.arrays import Pixels
from ..reading.voting import CONFIDENT_SCORE
from ..results import Alternative, Plate

Kind = Literal["appeared", "read", "left"]
Direction = Literal["towards", "away"]


@dataclass(frozen=True)
class Observation:
    """One detection of a vehicle's plate."""

    plate: Plate
    seconds: float
    """The time of its frame."""
    crop: Pixels | None
    """The rectified plate, if `Tracker.update` was given the frame. A `Session` has none."""
    frame_wh: tuple[int, int] = (0, 0)
    """The size of its frame, which the plate's coordinates refer to."""
    number: int = 0
    """Never repeats in one session: the key under which to keep its image."""


@dataclass(frozen=True)
class Event:
    """A vehicle has come into view, its text has become confident, or it has left."""

    kind: Kind
    vehicle: int
    """The same in all of a vehicle's events. Each session counts from 1."""
    seconds: float
    """When the plate was first seen (`appeared`), became confident (`read`), or was last seen."""
    best: Observation
    """The highest-quality observation so far."""
    text: str | None = None
    """What the frames so far vote for. None if they were not read, or do not agree."""
    text_score: float | None = None
    """The probability that the text is right. None if the frames were not read."""
    alternatives: tuple[Alternative, ...] = ()
    direction: Direction | None = None
    """Towards the camera or away from it, once the plate has moved enough to tell."""
    zones: tuple[str, ...] = ()
    """The named zones that the plate is in or, for `left`, all that it has been in."""

    @property
    def sure(self) -> bool:
        """Whether the text may be matched against a list. It always may for `read`."""
        return (self.text_score or 0) >= CONFIDENT_SCORE

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, less what only the caller knows: the camera and the time of day."""
        plate, (width, height) = self.best.plate, self.best.frame_wh
        voted = replace(
            plate, text=self.text, text_score=self.text_score, alternatives=self.alternatives
        )
        return {
            "event": self.kind,
            "vehicle": self.vehicle,
            "seconds": round(self.seconds, 2),
            "best_seconds": round(self.best.seconds, 2),
            "image": {"width": width, "height": height},
            **voted.to_dict(),
            "direction": self.direction,
            "zones": list(self.zones),
        }


@dataclass(frozen=True)
class Step:
    """The result of one call to a session. Handle its three fields in order."""

    keep: tuple[Observation, ...] = ()
    """Plates of this frame that are now a vehicle's best. Keep their images, by `number`."""
    events: tuple[Event, ...] = ()
    release: tuple[int, ...] = ()
    """The numbers of images that no later event will name."""


@dataclass(frozen=True)
class Occupant:
    """The vehicle that stands in a named zone."""

    vehicle: int
    text: str | None
    text_score: float | None
    since: float
    """When it came to rest."""
    last_seen: float
    best: Observation
