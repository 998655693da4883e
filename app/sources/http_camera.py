"""Frames from an `http://` or `https://` camera: snapshots, or motion JPEG."""

import ssl
import time
from collections.abc import Iterator
from functools import partial

import httpx

from plate_locator import ImageError, Picture
from plate_locator.imaging.arrays import Pixels

from ..net.errors import RemoteError, describe_status
from ..net.http_client import create_http_client
from .frames import STREAM_FPS, TIMEOUT_SECONDS, FrameFilter, LazyFrame, SourceError, sample_frames
from .mjpeg import MAX_IMAGE_BYTES, split_jpegs

_SNAPSHOT_FPS = 2.0
_MAX_CONSECUTIVE_DAMAGED = 50


def read_http_frames(
    url: httpx.URL, fps: float | None, tls: ssl.SSLContext, frame_filter: FrameFilter | None = None
) -> Iterator[Pixels]:
    """Frames in BGR, until the stream ends. A URL that returns one image is polled.

    Other video is rejected. FFmpeg would fetch it over its own connection, without our checks of
    certificates and redirects, and its frames would arrive in bursts.

    Raises:
        RemoteError: The camera responds with an error status.
        SourceError: What it sends cannot be decoded.
        httpx.TransportError: The connection fails.
    """
    with create_http_client(url, tls, TIMEOUT_SECONDS) as client:
        while True:
            request_time = time.monotonic()
            with client.stream("GET", url) as response:
                if not response.is_success:
                    raise RemoteError(describe_status("HTTP", response.status_code))
                content_type = response.headers.get("Content-Type", "").lower()
                if content_type.startswith(("multipart/", "video/x-motion-jpeg", "video/x-mjpeg")):
                    frames = sample_frames(
                        _iterate_mjpeg_frames(response, frame_filter), fps or STREAM_FPS
                    )
                    yield from (frame.pixels for frame in frames)
                    return
                if content_type.startswith("video/") or "mpegurl" in content_type:
                    raise SourceError(
                        "this is a playlist or a video file: use the camera's RTSP, MJPEG or "
                        "snapshot URL"
                    )
                pixels = _read_snapshot(response, frame_filter)
            if pixels is not None:
                yield pixels
            time.sleep(max(0, request_time + 1 / (fps or _SNAPSHOT_FPS) - time.monotonic()))


def _decode_frame(data: bytes, frame_filter: FrameFilter | None) -> Pixels | None:
    if frame_filter and not frame_filter.is_frame_due():
        return None
    image = Picture(data)
    return frame_filter.filter_encoded(image) if frame_filter else image.bgr()


def _read_snapshot(response: httpx.Response, frame_filter: FrameFilter | None) -> Pixels | None:
    data = bytearray()
    for chunk in response.iter_raw():
        data += chunk
        if len(data) > MAX_IMAGE_BYTES:
            raise SourceError(f"the snapshot is over {MAX_IMAGE_BYTES / 1e6:.0f} MB")
    try:
        return _decode_frame(bytes(data), frame_filter)
    except ImageError as error:
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise SourceError("there is a web page at this path, and not a picture") from None
        raise SourceError(str(error)) from None


def _iterate_mjpeg_frames(
    response: httpx.Response, frame_filter: FrameFilter | None
) -> Iterator[LazyFrame]:
    damaged_count = 0

    def decode_jpeg(jpeg: bytes) -> Pixels | None:
        nonlocal damaged_count
        try:
            if (pixels := _decode_frame(jpeg, frame_filter)) is not None:
                damaged_count = 0
        except ImageError as error:
            if (damaged_count := damaged_count + 1) >= _MAX_CONSECUTIVE_DAMAGED:
                raise SourceError(str(error)) from None
            return None
        return pixels

    for jpeg in split_jpegs(response.iter_raw()):
        yield time.monotonic(), partial(decode_jpeg, jpeg)
