"""Frame types, and the loop that samples any source at a given rate."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from plate_locator import Picture, PlateLocatorError
from plate_locator.imaging.arrays import Pixels

STREAM_FPS = 10.0
"""The default sampling rate of a video or a stream."""
TIMEOUT_SECONDS = 10
"""How long a source may deliver no data before it counts as failed."""
KEYFRAME_TIMEOUT_SECONDS = 120
"""How long a stream may wait for a keyframe. "Smart" codecs send as few as one a minute."""


class SourceError(PlateLocatorError):
    """A video or a camera cannot be read. The message never quotes a URL."""


@dataclass(frozen=True)
class Frame:
    """One frame of a video or a camera."""

    pixels: Pixels
    """In BGR."""
    seconds: float
    """Since the start of the video, or of watching."""


@dataclass(frozen=True)
class IdleTick:
    """Yielded in place of a frame while a live camera delivers none."""

    seconds: float
    """The time now, on the clock of its frames."""


class FrameFilter(Protocol):
    """Runs in a camera's reader thread, so that a frame that is not needed is not decoded.

    Both `filter_` methods return the frame in BGR, or the previous array if nothing has moved.
    """

    def is_frame_due(self) -> bool:
        """Whether to filter the frame that has just arrived. Otherwise it is dropped."""

    def filter_encoded(self, image: Picture) -> Pixels: ...

    def filter_decoded(self, pixels: Pixels) -> Pixels: ...


LazyFrame = tuple[float, Callable[[], Pixels | None]]
"""A frame's time in seconds, and a function that gives its pixels, or None if it is damaged."""


def sample_frames(lazy_frames: Iterable[LazyFrame], fps: float) -> Iterator[Frame]:
    """The first undamaged frame of every 1 / `fps` seconds. No other is converted to pixels.

    `lazy_frames` is consumed in full, since a camera's unread frames would add latency.
    """
    last_slot = -1
    for seconds, get_pixels in lazy_frames:
        slot = math.floor(seconds * fps + 1e-6)
        if slot > last_slot and (pixels := get_pixels()) is not None:
            last_slot = slot
            yield Frame(pixels, seconds)
