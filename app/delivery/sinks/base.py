"""The interface between the outbox and a sink."""

import base64
import json
import time
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args

from plate_locator import PlateLocatorError

from ...db.timestamps import Clock

Notice = Literal["camera_added", "camera_removed"]
"""Not events, but queued in the outbox so that they stay in order with events."""
NOTICES = get_args(Notice)


class RejectedError(PlateLocatorError):
    """The sink rejected the event, and a retry would not help. The message is safe to log."""


@dataclass(frozen=True)
class Message:
    """One delivery of an event to a sink."""

    id: str
    """The same at every attempt."""
    event: dict[str, Any]
    crop: bytes | None = None
    scene: bytes | None = None
    late_after: float = float("inf")
    clock: Clock = time.time
    is_superseded: bool = False
    """Whether this is a `left`, and the vehicle that was read last is still in view."""

    @property
    def is_late(self) -> bool:
        return self.clock() > self.late_after

    def encode_body(self, with_images: bool = False) -> bytes:
        """The event as JSON. `late` is evaluated at each call."""
        extra: dict[str, Any] = {"late": True} if self.is_late else {}
        for name, jpeg in (("crop_base64", self.crop), ("scene_base64", self.scene)):
            if jpeg and with_images:
                extra[name] = base64.b64encode(jpeg).decode()
        return json.dumps(self.event | extra).encode()


class Sink(Protocol):
    """Several threads call `send` concurrently, but never for the same camera."""

    name: str
    address: str
    """Distinguishes sinks of one type. It may hold a secret."""
    accepts_notices: bool

    def needs_images(self, kind: str) -> bool:
        """Whether the outbox must store the images with an event of this kind."""

    def keep_connected(self) -> bool:
        """Called every second. True if it reached the sink, and False if it did not try.

        Raises if the sink is unreachable.
        """

    def send(self, message: Message) -> None:
        """Returns once acknowledged. Any exception but `RejectedError` causes a retry."""

    def close(self) -> None: ...
