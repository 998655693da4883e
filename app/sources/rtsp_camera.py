"""Frames from an `rtsp://` or `rtsps://` camera.

FFmpeg negotiates and decodes the stream, but we hold the connection to the camera and relay it over
loopback. By itself FFmpeg knows no SHA-256 Digest, follows redirects, takes one certificate for the
whole process, and through OpenCV cannot say why it failed.
"""

import secrets
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing

import httpx

from plate_locator.imaging.arrays import Pixels

from ..net.authentication import PasswordAuth
from ..net.errors import RemoteError, describe_status
from .capture import open_capture
from .frames import (
    KEYFRAME_TIMEOUT_SECONDS,
    STREAM_FPS,
    TIMEOUT_SECONDS,
    FrameFilter,
    SourceError,
    sample_frames,
)
from .live_capture import check_keyframe_timeout, iterate_live_frames
from .rtsp_messages import Message, Splitter

_DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322}
_READ_BYTES = 1 << 16  # more than a TLS record, so nothing is left where `select` cannot see it
_AuthFlow = Generator[httpx.Request, httpx.Response]


def read_rtsp_frames(
    url: httpx.URL, fps: float | None, tls: ssl.SSLContext, frame_filter: FrameFilter | None = None
) -> Iterator[Pixels]:
    """Frames in BGR, until the stream ends.

    Raises:
        RemoteError: The camera responds with an error status.
        SourceError: What it sends cannot be decoded.
        OSError: The connection fails.
    """
    port = url.port or _DEFAULT_PORTS[url.scheme]
    camera = socket.create_connection((url.host, port), TIMEOUT_SECONDS)
    if url.scheme == "rtsps":
        camera = tls.wrap_socket(camera, server_hostname=url.host)
    relay = _Relay(camera, url.copy_with(port=port))
    threading.Thread(target=relay.run, daemon=True).start()
    start_time = time.monotonic()
    # Some servers send nothing until the next keyframe, and opening waits for it. The relay times
    # out the replies before that. Estimating the frame rate would hold back twenty frames.
    with open_capture(
        relay.local_url, "fpsprobesize;0", open_timeout=KEYFRAME_TIMEOUT_SECONDS
    ) as capture:
        check_keyframe_timeout(start_time)
        if not capture.isOpened():
            raise relay.failure or SourceError("the stream has no video that can be decoded")
        frames = sample_frames(
            iterate_live_frames(capture, start_time, frame_filter), fps or STREAM_FPS
        )
        yield from (frame.pixels for frame in frames)
        if relay.failure:
            raise relay.failure


class _AbsoluteTargetUrl(httpx.URL):
    """Digest signs the request's target. httpx takes that to be a path; in RTSP it is a URL."""

    target = b""

    @property
    def raw_path(self) -> bytes:
        return self.target


class _Relay:
    """Passes one connection of FFmpeg's on to the camera, signing its requests.

    Attributes:
        local_url: For FFmpeg. Its path is a secret, so other users of the machine get nothing.
        failure: The error, if the latest request has not succeeded.
    """

    def __init__(self, camera: socket.socket, url: httpx.URL) -> None:
        self._camera, self._camera_address = camera, camera.getpeername()[0]
        self._url = url.copy_with(userinfo=b"", fragment=None)
        self._auth = PasswordAuth(url.username, url.password)
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self.local_url = f"rtsp://127.0.0.1:{port}/{secrets.token_hex(16)}"
        self.failure: Exception | None = None
        self._requests_sent = 0
        self._is_playing = False
        self._pending_request: tuple[Message, httpx.Request, _AuthFlow] | None = None

    def run(self) -> None:
        """Relay until either side disconnects."""
        with closing(self._camera):
            try:
                with self._listener:
                    self._listener.settimeout(TIMEOUT_SECONDS)
                    player, _ = self._listener.accept()
            except OSError as error:
                self.failure = error
                return
            with player:  # closed only once `failure` is set, since that makes FFmpeg return
                try:
                    self._relay_traffic(player)
                except Exception as error:
                    self.failure = error

    def _relay_traffic(self, player: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            for side in (player, self._camera):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(side, selectors.EVENT_READ, (side, Splitter()))
            while True:
                if not (ready := selector.select(None if self._is_playing else TIMEOUT_SECONDS)):
                    raise TimeoutError
                for side, splitter in (key.data for key, _ in ready):
                    if (data := _receive_available(side)) == b"":
                        if side is self._camera:
                            raise RemoteError(self._describe_disconnect())
                        return
                    for part in splitter.feed(data or b""):
                        if side is player:
                            self._camera.sendall(self._translate_request(part))
                        elif (forwarded := self._translate_response(part)) is not None:
                            player.sendall(forwarded)

    def _describe_disconnect(self) -> str:
        if self._pending_request and self._requests_sent == 1:
            return "it hung up without a reply: is this an RTSP port, and for rtsp:// or rtsps://?"
        return str(
            self.failure if self.failure and not self._pending_request else "the stream ended"
        )

    def _translate_request(self, part: Message | bytes) -> bytes:
        if not self._requests_sent and self.local_url.encode() not in bytes(part):
            raise SourceError("another program connected to the relay")
        if isinstance(part, bytes) or part.first_line.startswith("RTSP/"):
            return bytes(part)
        if self._url.scheme == "rtsps" and "TCP" not in part.headers.get("Transport", "TCP"):
            raise RemoteError("it offers video only over UDP, which TLS would not protect")
        part.first_line = part.first_line.replace(self.local_url, str(self._url))
        request = httpx.Request(part.first_line.split()[0], self._url)
        request.url = _AbsoluteTargetUrl(self._url)
        request.url.target = part.first_line.split()[1].encode("latin-1")
        flow = self._auth.auth_flow(request)
        self._pending_request = part, next(flow), flow
        self.failure = RemoteError("it does not answer in time")
        return self._sign_request(part, request)

    def _sign_request(self, message: Message, request: httpx.Request) -> bytes:
        self._requests_sent += 1  # a repeated request needs a number of its own
        headers = httpx.Headers(message.headers, encoding="utf-8")
        headers["CSeq"] = str(self._requests_sent)
        if "Authorization" in request.headers:
            headers["Authorization"] = request.headers["Authorization"]
        return bytes(Message(message.first_line, headers, message.body))

    def _translate_response(self, part: Message | bytes) -> bytes | None:
        """The bytes to forward to FFmpeg, or None for a challenge, which is answered here."""
        if isinstance(part, bytes) or not (
            part.first_line.startswith("RTSP/") and self._pending_request
        ):
            return bytes(part)
        player_message, request, flow = self._pending_request
        status = int(part.first_line.split()[1])
        try:
            flow.send(httpx.Response(status, headers=part.headers, request=request))
        except StopIteration:
            self._pending_request = None
        else:
            self._camera.sendall(self._sign_request(player_message, request))
            return None
        self.failure = RemoteError(describe_status("RTSP", status)) if status >= 300 else None
        if self.failure and status < 400:
            raise self.failure  # FFmpeg would follow the redirect
        self._is_playing |= request.method == "PLAY" and not self.failure
        part.headers["CSeq"] = player_message.headers["CSeq"]
        transport = part.headers.get("Transport", "")
        if "server_port" in transport and "source=" not in transport:
            # Over UDP, FFmpeg sends its reports to the source, and would take the relay for that.
            part.headers["Transport"] = f"{transport};source={self._camera_address}"
        return bytes(part)


def _receive_available(side: socket.socket) -> bytes | None:
    """The received bytes, which are empty at EOF, or None if there was only TLS overhead."""
    side.settimeout(0)
    try:
        return side.recv(_READ_BYTES)
    except ssl.SSLWantReadError, BlockingIOError:
        return None
    finally:
        side.settimeout(TIMEOUT_SECONDS)
