"""Decodes video with the FFmpeg that OpenCV bundles."""

import io
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2

from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.formats import check_size

from .frames import TIMEOUT_SECONDS

_MAX_CONSECUTIVE_FAILURES = 1000
_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_OPTIONS_LOCK = threading.RLock()


@dataclass(frozen=True)
class GrabbedFrame:
    """A decoded frame. It is valid until the next one is grabbed."""

    capture: cv2.VideoCapture
    timestamp: float
    """In seconds, as the container gives it. It may be 0 throughout, or start again."""
    failure_count: int
    """The frames that failed to decode just before it."""

    def get_pixels(self) -> Pixels | None:
        """In BGR, or None if the conversion fails."""
        is_converted, pixels = self.capture.retrieve()
        return pixels if is_converted else None


@contextmanager
def open_capture(
    source: str | io.BufferedIOBase, *ffmpeg_options: str, open_timeout: int = TIMEOUT_SECONDS
) -> Iterator[cv2.VideoCapture]:
    """A capture of a file, a URL or a byte stream. `isOpened` says whether FFmpeg could read it.

    Args:
        ffmpeg_options: Each as `name;value`. They are added to those in the environment.
        open_timeout: In seconds. Opening reads the first frames.

    Raises:
        ImageTooLargeError: Its frames are over the pixel limit.
    """
    parameters = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: open_timeout * 1000,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: TIMEOUT_SECONDS * 1000,
        cv2.CAP_PROP_N_THREADS: 1,  # more threads cost more CPU in all, and delay each frame
    }
    with _add_options(ffmpeg_options):
        capture = cv2.VideoCapture(
            source,  # type: ignore[arg-type]  # the stubs omit io.BufferedIOBase
            cv2.CAP_FFMPEG,
            [n for pair in parameters.items() for n in pair],
        )
    try:
        check_size(*get_frame_size(capture))
        yield capture
    finally:
        capture.release()


def get_frame_size(capture: cv2.VideoCapture) -> tuple[int, int]:
    """The width and height that were found on opening. Both are 0 if none were."""
    width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    return max(0, int(width)), max(0, int(height))


def grab_frames(capture: cv2.VideoCapture, declared_frame_count: int = 0) -> Iterator[GrabbedFrame]:
    """Steps to each frame that can be decoded.

    OpenCV returns False both for a damaged frame and at the end. So the end is detected as more
    consecutive failures than the video has frames. Each takes only microseconds.
    """
    failure_count, last_frame_time = 0, time.monotonic()
    while failure_count < _MAX_CONSECUTIVE_FAILURES + declared_frame_count:
        if capture.grab():
            yield GrabbedFrame(capture, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, failure_count)
            failure_count, last_frame_time = 0, time.monotonic()
        elif time.monotonic() - last_frame_time < TIMEOUT_SECONDS:
            failure_count += 1
        else:
            return


@contextmanager
def _add_options(ffmpeg_options: tuple[str, ...]) -> Iterator[None]:
    """OpenCV takes FFmpeg's options only from the environment, each time that it opens a source."""
    with _OPTIONS_LOCK:
        previous = os.environ.get(_OPTIONS_VARIABLE, "")
        os.environ[_OPTIONS_VARIABLE] = "|".join(filter(None, (previous, *ffmpeg_options)))
        try:
            yield
        finally:
            os.environ[_OPTIONS_VARIABLE] = previous
