"""Frames from a video file, and how much of it was lost to damage."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2

from plate_locator.paths import is_regular_file
from plate_locator.video.container_validation import Container, inspect_container

from ..logs import log
from .capture import GrabbedFrame, get_frame_size, grab_frames, open_capture
from .frames import Frame, LazyFrame, SourceError, sample_frames
from .mp4_repair import repair_mp4
from .packet_decoder import MAX_REORDERED_FRAMES, PacketDecoder

_DEFAULT_FPS = 25.0
_MAX_DECLARED_FRAMES = 1_000_000  # a damaged header may declare any number
_KEY_FRAME_SECONDS = 10  # the usual maximum keyframe interval, which one break can lose


@dataclass(frozen=True)
class Loss:
    """What could not be read of a damaged video."""

    seconds: float
    """An estimate, since pauses can look like lost frames. 0 if the file gives no way to tell."""
    total_seconds: float
    cut_short: bool
    """Whether the file stops before the video's end."""

    def __str__(self) -> str:
        if not self.seconds:
            return f"the video is cut short at {self.total_seconds:.2f} s, and has no stated length"
        return (
            f"the video is {'cut short' if self.cut_short else 'damaged'}: about "
            f"{self.seconds:.2f} s of its {self.total_seconds:.2f} s could not be read"
        )


def log_loss(loss: Loss) -> None:
    """Log `loss`. In a command that keeps no log, that prints a plain line on standard error."""
    log(logging.WARNING, str(loss), lost_seconds=round(loss.seconds, 2))


def get_video_duration(path: Path) -> float:
    """The length that the file declares, or 0.

    Raises:
        SourceError: The file is missing, or is not a video.
    """
    with _open_file(path) as (capture, _):
        return _LossCounter(capture).declared_seconds


def read_video_frames(
    path: Path, fps: float, on_loss: Callable[[Loss], None] = log_loss
) -> Iterator[Frame]:
    """About `fps` frames for each second of the video. Damaged frames are skipped.

    Args:
        on_loss: Called after the last frame, if any were lost.

    Raises:
        SourceError: The file is missing, is not a video, or has no frame that can be decoded.
    """
    with _open_file(path) as (capture, source):
        loss_counter, frames = _LossCounter(capture), _grab_file_frames(capture)
        if _needs_packet_decoder(capture, source):
            frames = PacketDecoder(capture).decode_frames(frames)
        yield from sample_frames(loss_counter.iterate_lazy_frames(frames), fps)
    if not loss_counter.frame_count:
        raise SourceError("the video has no frame that can be decoded")
    if loss := loss_counter.compute_loss(path):
        on_loss(loss)


@contextmanager
def _open_file(path: Path) -> Iterator[tuple[cv2.VideoCapture, str]]:
    """A capture, and the source that it was opened on."""
    # The name is not quoted: it may be a mistyped URL with a password in it.
    try:
        if not is_regular_file(path):
            raise SourceError("no such video file; a camera's URL starts with rtsp:// or http://")
    except OSError as error:
        raise SourceError(f"cannot read the video: {error.strerror}") from None
    with repair_mp4(path) as readable, open_capture(source := str(readable.resolve())) as capture:
        if not capture.isOpened():
            raise SourceError("the file is not a video that can be read, or is cut short")
        yield capture, source


def _get_declared_frame_count(capture: cv2.VideoCapture) -> int:
    return max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))


def _grab_file_frames(capture: cv2.VideoCapture) -> Iterator[GrabbedFrame]:
    return grab_frames(capture, min(_get_declared_frame_count(capture), _MAX_DECLARED_FRAMES))


def _needs_packet_decoder(capture: cv2.VideoCapture, source: str) -> bool:
    """Whether the frame size changes, or is not known from the start of the file.

    Other files are left to `capture`, which alone applies a container's rotation and trimming.
    """
    if not PacketDecoder.supports_codec(capture) or capture.get(cv2.CAP_PROP_ORIENTATION_META):
        return False
    if not all(get_frame_size(capture)):
        return True
    with open_capture(source) as scan:
        return PacketDecoder(scan).has_size_change(_grab_file_frames(scan))


class _LossCounter:
    """Measures the time that has no frames, while a capture is read to its end."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._interval = 1 / (capture.get(cv2.CAP_PROP_FPS) or _DEFAULT_FPS)
        self._declared_frames = _get_declared_frame_count(capture)
        self.declared_seconds = self._declared_frames * self._interval
        self.frame_count = 0
        self._end_seconds = self._longest_gap = 0.0
        self._gap_seconds = self._gap_seconds_after_failures = 0.0
        self._frames_since_failure = math.inf

    @property
    def _just_failed(self) -> bool:
        return self._frames_since_failure <= MAX_REORDERED_FRAMES

    def iterate_lazy_frames(self, frames: Iterator[GrabbedFrame]) -> Iterator[LazyFrame]:
        seconds = -self._interval
        for frame in frames:
            timestamp, failure_count = frame.timestamp, frame.failure_count
            # Raw streams have no time stamps, and those of joined recordings start again.
            step = (
                timestamp - seconds if timestamp > seconds else (1 + failure_count) * self._interval
            )
            self._frames_since_failure = 0 if failure_count else self._frames_since_failure + 1
            if step > 1.5 * self._interval:
                self._longest_gap = max(self._longest_gap, step)
                self._gap_seconds += step - self._interval
                if self._just_failed:
                    self._gap_seconds_after_failures += step - self._interval
            seconds += step
            self.frame_count, self._end_seconds = self.frame_count + 1, seconds + self._interval
            yield seconds, frame.get_pixels

    def compute_loss(self, path: Path) -> Loss | None:
        """Gaps and an early end count as lost only with other evidence of damage.

        Intact files have both: the frame rate may vary, and the declared length may take in longer
        sound, a start offset, or frames that were trimmed off.
        """
        container = inspect_container(path)
        lost = self._gap_seconds if container.damaged else self._gap_seconds_after_failures
        if math.isfinite(self._frames_since_failure):
            lost = max(lost, self._interval)
        # A file with all of its frames has lost only something else, such as a maker's trailer.
        is_complete = container.counts_frames and self.frame_count >= self._declared_frames
        tail = 0.0 if is_complete else self._compute_lost_tail(container, bool(lost))
        cut_short = container.cut_short and not is_complete
        if not (lost or tail or cut_short):
            return None
        return Loss(lost + tail, self._end_seconds + tail, cut_short)

    def _compute_lost_tail(self, container: Container, lost_elsewhere: bool) -> float:
        """The seconds from the last frame to the video's end, if damage is why they are missing."""
        tail = min(self.declared_seconds, container.shown_seconds) - self._end_seconds
        if not container.states_length:
            tail = max(tail, 0) + container.broken_end * self.declared_seconds
        if container.cut_short or container.broken_end or self._just_failed:
            is_lost = True
        elif container.counts_frames:  # trimming may cut into a frame, and the last may be long
            is_lost = container.damaged or tail > self._longest_gap + 1.5 * self._interval
        else:  # a break that left no gap may have been after the last key frame
            is_lost = container.damaged and not lost_elsewhere and tail < _KEY_FRAME_SECONDS
        return tail if is_lost and tail > self._interval / 2 else 0.0
