"""One plate, followed through successive frames. It is plain data, so that it can be stored."""

import math
from dataclasses import dataclass, field, replace

from ..reading.alphabet import fold
from ..reading.voting import MIN_DISTINCTIVE_LENGTH, Votes
from ..results import Box, Plate
from .events import Direction, Event, Kind, Observation
from .quality import is_inside_frame

SPARSE_FRAME_SECONDS = 0.4
"""With frames this far apart, a passing plate may be in only one."""
_STATIONARY_SECONDS = 0.9
_SAME_POSITION = 0.6  # of the smaller box: a partly hidden plate lies within its whole box
_GROWTH = 1.12  # the boxes of a plate that does not move differ by less
_VERTICAL_TRAVEL = 3  # plate sizes
_MISREAD_QUALITY_FACTOR = (
    0.2  # multiplies the quality of an observation that disagrees with the vote
)


@dataclass
class StoredObservation:
    """A `Observation` as it is stored."""

    number: int
    plate: Plate
    seconds: float
    frame_wh: tuple[int, int]
    clarity: float

    @property
    def observation(self) -> Observation:
        return Observation(self.plate, self.seconds, None, self.frame_wh, self.number)


@dataclass(eq=False)
class Track:
    """Boxes are in pixels of the session's latest frame."""

    box: Box
    first_seen: float
    last_seen: float
    rest: Box
    """Where it last came to rest or, while it moves, where it is."""
    rest_since: float
    best: StoredObservation
    vehicle: int | None = None
    """None until a false positive has been ruled out."""
    velocity: tuple[float, float] | None = None
    hits: int = 1
    misses: int = 0
    """Frames since the last that showed it."""
    missing_since: float | None = None
    alone: bool = False
    """Whether its first frame was pushed, or came long after the one before."""
    course: tuple[Box, Box] | None = None
    """The trajectory: the first and latest box that was fully in the frame."""
    votes: Votes = field(default_factory=Votes)
    was_read: bool = False
    """Whether its `read` has been given."""
    zones: tuple[str, ...] = ()
    visited: tuple[str, ...] = ()

    @property
    def stationary_seconds(self) -> float:
        """For how many seconds it had been at rest when it was last seen."""
        return self.last_seen - self.rest_since

    @property
    def is_stationary(self) -> bool:
        return self.stationary_seconds >= _STATIONARY_SECONDS

    @property
    def is_slow(self) -> bool:
        """Whether it moved by less than its size a second when it was last seen."""
        return self.velocity is not None and math.hypot(*self.velocity) < self.box.size

    @property
    def has_text(self) -> bool:
        """Whether it has a text that speaks for its being a plate."""
        return len(self.votes.leader or "") >= MIN_DISTINCTIVE_LENGTH

    @property
    def direction(self) -> Direction | None:
        """A plate that nears the camera grows and, as cameras look down, sinks in the frame."""
        if self.course is None:
            return None
        first, last = self.course
        growths = compute_growth(first, last)
        across, down = (b - a for a, b in zip(first.centre, last.centre, strict=True))
        if min(growths) > _GROWTH:
            return "towards"
        if max(growths) < 1 / _GROWTH:
            return "away"
        if abs(down) > max(abs(across), _VERTICAL_TRAVEL * last.size):
            return "towards" if down > 0 else "away"
        return None

    def update_motion(self, plate: Plate, seconds: float) -> None:
        """Move to `plate`, and update the velocity and the time at rest."""
        box, gap = plate.box, max(seconds - self.last_seen, 1e-3)
        x, y = ((b - a) / gap for a, b in zip(self.box.centre, box.centre, strict=True))
        if self.velocity is not None:
            x, y = (x + self.velocity[0]) / 2, (y + self.velocity[1]) / 2
        if not (self.is_resting_at(box) or self._is_glare(plate)):
            self.rest, self.rest_since = box, seconds
        elif not self.is_stationary and seconds - self.rest_since >= _STATIONARY_SECONDS:
            self.rest = box  # it was still rolling when it first came near this place
        self.box, self.last_seen, self.velocity = box, seconds, (round(x, 1), round(y, 1))
        self.hits, self.misses, self.missing_since = self.hits + 1, 0, None

    def is_resting_at(self, box: Box) -> bool:
        return compute_overlap(box, self.rest) >= _SAME_POSITION

    def _is_glare(self, plate: Plate) -> bool:
        """Glare on a stationary plate gives an unreadable box that only partly overlaps it.

        The first such box is therefore not taken to mean that the vehicle has started to move.
        """
        is_first = self.is_stationary and self.is_resting_at(self.box)
        reads = fold(plate.text or "") == self.votes.leader
        return is_first and not reads and compute_overlap(plate.box, self.rest) > 0

    def add_observation(self, observation: StoredObservation, zones: tuple[str, ...]) -> None:
        """Updates the votes, the best observation, the trajectory and the zones."""
        self.votes.add_reading(observation.plate)
        if self._weigh_quality(observation) > self._weigh_quality(self.best):
            self.best = observation
        if is_inside_frame(self.box, observation.frame_wh):
            if self.course is None:
                self.course = self.box, self.box
            elif not self.is_stationary:
                self.course = self.course[0], self.box
        self.zones, self.visited = zones, tuple(dict.fromkeys(self.visited + zones))

    def _weigh_quality(self, observation: StoredObservation) -> float:
        agrees = fold(observation.plate.text or "") == (self.votes.leader or "")
        return observation.clarity * (1 if agrees else _MISREAD_QUALITY_FACTOR)

    def rescale_boxes(self, x: float, y: float) -> None:
        """The camera's frames have changed size by these factors."""

        def scale_box(box: Box) -> Box:
            sides = math.ceil(box.width * x), math.ceil(box.height * y)
            return Box(round(box.x * x), round(box.y * y), *sides)

        self.box, self.rest = scale_box(self.box), scale_box(self.rest)
        if self.course:
            self.course = scale_box(self.course[0]), scale_box(self.course[1])
        if self.velocity:
            self.velocity = self.velocity[0] * x, self.velocity[1] * y

    def build_event(self, kind: Kind) -> Event:
        assert self.vehicle is not None
        seconds = self.first_seen if kind == "appeared" else self.last_seen
        zones = self.visited if kind == "left" else self.zones
        event = Event(
            kind,
            self.vehicle,
            seconds,
            self.best.observation,
            direction=self.direction,
            zones=zones,
        )
        if self.best.plate.text_score is None:
            return event
        return replace(event, **vars(self.votes.reading))


def compute_growth(first: Box, second: Box) -> tuple[float, float]:
    """How many times as wide, and as tall, the second box is."""
    return second.width / max(first.width, 1), second.height / max(first.height, 1)


def compute_overlap(first: Box, second: Box) -> float:
    """The fraction of the smaller box that lies in the other."""
    width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    if width <= 0 or height <= 0:
        return 0.0
    return width * height / min(first.width * first.height, second.width * second.height)
