"""Probes a camera's URL in a subprocess, because a decoder may hang or crash."""

import threading
from multiprocessing.connection import Connection

from plate_locator.subprocesses import run_subprocess

from ..logs import configure_logging
from ..pipeline.jpeg_encoding import encode_scene_jpeg
from ..sources.frames import KEYFRAME_TIMEOUT_SECONDS, TIMEOUT_SECONDS, Frame, SourceError
from ..sources.live_reader import read_live_frames

_STARTUP_TIMEOUT_SECONDS = 60


def probe_camera(url: str, timeout_seconds: float | None = None) -> bytes:
    """The camera's first frame as a JPEG. Raises `SourceError` with the cause."""
    if timeout_seconds is None:  # to connect and get a frame, which over RTSP must be a keyframe
        is_rtsp = url.lower().startswith("rtsp")
        timeout_seconds = 2 * TIMEOUT_SECONDS + (KEYFRAME_TIMEOUT_SECONDS if is_rtsp else 0)
    outcome: bytes | str = f"it gave no picture within {timeout_seconds:g} s"
    with run_subprocess(_run_probe, url) as (_, channel):
        try:
            if (
                channel.poll(_STARTUP_TIMEOUT_SECONDS)
                and channel.recv()
                and channel.poll(timeout_seconds)
            ):
                outcome = channel.recv()
        except EOFError, OSError:
            outcome = "what it sends crashes the decoder"
    if isinstance(outcome, str):
        raise SourceError(outcome)
    return outcome


def _run_probe(channel: Connection, url: str) -> None:
    configure_logging("error")
    channel.send(True)  # so that start-up does not count towards the timeout
    stop, causes = threading.Event(), list[str]()

    def stop_on_outage(cause: str) -> None:
        causes.append(cause)
        stop.set()

    try:
        for frame in read_live_frames(url, None, stop, stop_on_outage):
            if isinstance(frame, Frame):
                return channel.send(encode_scene_jpeg(frame.pixels))
    except SourceError as error:
        causes.append(str(error))
    channel.send(causes[0])
