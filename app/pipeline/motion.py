"""Motion detection, which spares plate detection the frames in which nothing has changed."""

import math
import time
from collections.abc import Callable

import cv2

from plate_locator import Picture
from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.pyramid import Pyramid

# Blocks of this many pixels a side average out sensor noise, and are still smaller than a plate.
_BLOCK_SIZE = 8
_MOTION_THRESHOLD = 8  # in grey levels, of any block's mean
_MAX_DETECTION_INTERVAL_SECONDS = 5.0
_SAMPLING_INTERVAL_SECONDS = 0.25  # a car that crosses in 0.8 s is in two or three samples


def compute_block_means(image: Picture) -> Pixels:
    """A JPEG stores its blocks' means, so it is not decoded in full."""
    return Pyramid(*image.grey(_BLOCK_SIZE)).get_level(_BLOCK_SIZE)[0]


class MotionDetector:
    """Compares each frame with the last one that it selected, so that slow change accumulates.

    Attributes:
        motion_count: The number of frames that had motion.
        is_forced: Set it to have frames selected even without motion.
    """

    def __init__(self) -> None:
        self.motion_count, self.is_forced = 0, False
        self._reference: Pixels | None = None
        self._reference_timestamp = 0.0

    def select_frame(self, image: Picture, timestamp: float) -> bool:
        """Whether to detect plates in `image`. If so, it becomes the reference frame."""
        reference, block_means = self._reference, compute_block_means(image)
        has_motion = (
            reference is None
            or reference.shape != block_means.shape
            or cv2.norm(reference, block_means, cv2.NORM_INF) >= _MOTION_THRESHOLD
        )
        self.motion_count += has_motion
        is_stale = timestamp - self._reference_timestamp >= _MAX_DETECTION_INTERVAL_SECONDS
        if is_selected := has_motion or is_stale or self.is_forced:
            self._reference, self._reference_timestamp = block_means, timestamp
        return is_selected


class MotionFilter(MotionDetector):
    """A `FrameFilter`: it detects motion in the camera's reader thread, before full decoding.

    Attributes:
        samples_every_frame: Set it to have every frame filtered, and not only four a second.
    """

    def __init__(self) -> None:
        super().__init__()
        self.samples_every_frame = False
        self._pixels: Pixels | None = None
        self._last_sample_time = -math.inf

    def is_frame_due(self) -> bool:
        elapsed_seconds = time.monotonic() - self._last_sample_time
        return self.samples_every_frame or elapsed_seconds >= _SAMPLING_INTERVAL_SECONDS

    def filter_encoded(self, image: Picture) -> Pixels:
        return self._filter_frame(image, image.bgr)

    def filter_decoded(self, pixels: Pixels) -> Pixels:
        return self._filter_frame(Picture(pixels), lambda: pixels)

    def _filter_frame(self, image: Picture, get_pixels: Callable[[], Pixels]) -> Pixels:
        self._last_sample_time = now = time.monotonic()
        if self.select_frame(image, now) or self._pixels is None:
            self._pixels = None  # if decoding fails, the previous frame must not be repeated
            self._pixels = get_pixels()
        return self._pixels
