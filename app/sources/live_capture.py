"""The frames of a capture that reads a camera's stream."""

import time
from collections.abc import Iterator
from functools import partial

import cv2

from plate_locator.imaging.arrays import Pixels

from .capture import GrabbedFrame, grab_frames
from .frames import KEYFRAME_TIMEOUT_SECONDS, FrameFilter, LazyFrame, SourceError
from .packet_decoder import PacketDecoder


def check_keyframe_timeout(start_time: float) -> None:
    """Raises `SourceError` once `KEYFRAME_TIMEOUT_SECONDS` have passed on the monotonic clock."""
    if time.monotonic() - start_time >= KEYFRAME_TIMEOUT_SECONDS:
        raise SourceError(
            f"it sent no decodable keyframe in {KEYFRAME_TIMEOUT_SECONDS} s: "
            "shorten its I-frame interval"
        )


def iterate_live_frames(
    capture: cv2.VideoCapture, start_time: float, frame_filter: FrameFilter | None = None
) -> Iterator[LazyFrame]:
    """A stream's frames until it ends, each with the time at which it arrived.

    Args:
        start_time: When connecting began, on the monotonic clock.

    Raises:
        SourceError: Packets arrive, but none can be decoded for `KEYFRAME_TIMEOUT_SECONDS`.
    """
    last_frame_time = start_time

    def grab_until_timeout() -> Iterator[GrabbedFrame]:
        for each in grab_frames(capture):
            check_keyframe_timeout(last_frame_time)
            yield each

    frames = grab_until_timeout()
    if PacketDecoder.supports_codec(capture):
        frames = PacketDecoder(capture).decode_frames(frames)
    for frame in frames:
        last_frame_time = time.monotonic()
        yield (
            last_frame_time,
            partial(_filter_frame, frame, frame_filter) if frame_filter else frame.get_pixels,
        )


def _filter_frame(frame: GrabbedFrame, frame_filter: FrameFilter) -> Pixels | None:
    """Even an unchanged frame is converted to colour: a capture cannot switch to grey and back."""
    if not frame_filter.is_frame_due() or (pixels := frame.get_pixels()) is None:
        return None
    return frame_filter.filter_decoded(pixels)
