"""Reads a live camera's latest frames, and reconnects after every outage."""

import logging
import queue
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import httpx

from plate_locator import OptionError

from ..logs import log
from ..net.backoff import generate_backoff_delays
from ..net.errors import describe_failure, find_root_cause
from ..net.tls import create_tls_context
from ..net.urls import CAMERA_SCHEMES
from .frames import Frame, FrameFilter, IdleTick, SourceError
from .http_camera import read_http_frames
from .rtsp_camera import read_rtsp_frames

_MAX_BACKOFF_SECONDS = 30.0
_TRUST_ADVICE = (
    "If it is the camera's own, save it with `openssl s_client -connect HOST:PORT </dev/null | "
    "openssl x509 >camera.pem`, and run watch with `--trust-certificate camera.pem`"
)


def read_live_frames(
    url: str,
    fps: float | None,
    stop_event: threading.Event,
    on_outage: Callable[[str], None],
    certificate: Path | None = None,
    frame_filter: FrameFilter | None = None,
) -> Iterator[Frame | IdleTick]:
    """A camera's frames. A thread reads them, and drops one that is not consumed in time.

    A failure is logged with its cause, and retried with backoff. While no frame arrives, there is
    an `IdleTick` five times a second.

    Args:
        url: RTSP, motion JPEG or snapshots, with the user name and password if there are any.
        fps: The maximum frame rate. None gives 10 for a stream and 2 for snapshots.
        stop_event: Set it to end the frames. It is set when the iterator is closed.
        on_outage: Called with the cause each time that the camera is lost or cannot be reached.
        certificate: The one certificate to trust, in place of the system's authorities.
        frame_filter: Drops most frames while nothing moves, and repeats an unchanged one.

    Raises:
        SourceError: `url` is not a camera's URL.
        OptionError: `certificate` cannot be read, or the URL does not use TLS.
    """
    address = _parse_camera_url(url)
    if certificate and not address.scheme.endswith("s"):
        raise OptionError("--trust-certificate is for an rtsps:// or https:// camera")
    tls = create_tls_context(certificate)
    read_frames = read_rtsp_frames if address.scheme.startswith("rtsp") else read_http_frames
    latest_frame: queue.Queue[Frame] = queue.Queue(1)
    start_time = time.monotonic()

    def run_reader() -> None:
        delays = generate_backoff_delays(_MAX_BACKOFF_SECONDS)
        while not stop_event.is_set():
            cause, advice = "the stream ended", ""
            try:
                for number, pixels in enumerate(read_frames(address, fps, tls, frame_filter)):
                    if stop_event.is_set():
                        return
                    if number == 0:
                        log(logging.INFO, "connected to the camera")
                        delays = generate_backoff_delays(_MAX_BACKOFF_SECONDS)
                    with suppress(queue.Empty):
                        latest_frame.get_nowait()
                    latest_frame.put(Frame(pixels, time.monotonic() - start_time))
            except Exception as error:  # every failure is retried
                cause = describe_failure(error)
                if isinstance(find_root_cause(error), ssl.SSLCertVerificationError):
                    advice = f". {_TRUST_ADVICE}"
            delay, reason = round(next(delays), 2), cause + advice
            log(
                logging.WARNING, "no picture from the camera", reason=reason, retry_in_seconds=delay
            )
            on_outage(cause)
            stop_event.wait(delay)

    reader = threading.Thread(target=run_reader, daemon=True)
    reader.start()
    try:
        while not stop_event.is_set():
            try:
                yield latest_frame.get(timeout=0.2)
            except queue.Empty:
                yield IdleTick(time.monotonic() - start_time)
    finally:
        stop_event.set()
        reader.join(2)  # so that it is not inside FFmpeg when the interpreter exits


def _parse_camera_url(url: str) -> httpx.URL:
    if url.partition("://")[0].lower() not in CAMERA_SCHEMES:
        raise SourceError(f"a camera's URL starts with one of: {', '.join(CAMERA_SCHEMES)}")
    with suppress(httpx.InvalidURL, UnicodeError):  # their messages may quote the password
        address = httpx.URL(url)
        if address.host and 0 <= (address.port or 0) < 65536:
            return address
    raise SourceError(
        "the camera's URL has no valid host and port; in a password, write / # ? as %2F %23 %3F"
    )
