"""A session for a program that has the frames at hand: its events carry their crops."""

from dataclasses import replace

from ..imaging.arrays import Pixels
from ..imaging.plate_crops import rectify_plate
from ..profile import Profile
from ..results import Result
from .events import Event, Step
from .quality import sharpness
from .session import Session
from .timeouts import LOST_TIMEOUT_SECONDS


class Tracker:
    """Gives each vehicle that passes one camera one `appeared` and one `left`.

    If the results have texts, there is a `read` between them, as soon as the text is confident. The
    arguments are those of `Session`.

    Attributes:
        session: Ask it who stands where, or when `advance` is due. Feed it only through this.
    """

    def __init__(
        self,
        patience: float = LOST_TIMEOUT_SECONDS,
        *,
        pushed: bool = False,
        profile: Profile | None = None,
    ) -> None:
        self.session = Session(patience, pushed=pushed, profile=profile)
        self._crops: dict[int, Pixels] = {}

    @property
    def undecided(self) -> bool:
        """Whether a new plate needs more observations, so that the next frame must be searched."""
        return self.session.undecided

    def update(self, result: Result, seconds: float, frame: Pixels | None = None) -> list[Event]:
        """Take the next frame's plates.

        Args:
            result: What the locator found in the frame.
            seconds: The frame's time, on any clock that does not run backwards.
            frame: The frame's pixels, if events should carry crops.

        Returns:
            The events that this frame brings about.
        """
        if frame is None:
            return self._attach_crops(self.session.update(result, seconds))
        step = self.session.update(result, seconds, sharpness(frame, result))
        self._crops |= {each.number: rectify_plate(frame, each.plate) for each in step.keep}
        return self._attach_crops(step)

    def advance(self, seconds: float) -> list[Event]:
        """Say that it is now `seconds`, and that no frame has come."""
        return self._attach_crops(self.session.advance(seconds))

    def finish(self) -> list[Event]:
        """Call this when the frames end. Returns a `left` for every vehicle still in view."""
        return self._attach_crops(self.session.finish())

    def _attach_crops(self, step: Step) -> list[Event]:
        events = [
            replace(event, best=replace(event.best, crop=self._crops.get(event.best.number)))
            for event in step.events
        ]
        for number in step.release:
            self._crops.pop(number, None)
        return events
