"""Parses an RTSP connection into HTTP-like messages and interleaved packets (RFC 2326)."""

import re
from dataclasses import dataclass

import httpx

from ..net.errors import RemoteError

_MAX_HEAD_BYTES, _MAX_BODY_BYTES = 16_384, 1_000_000
_FIRST_LINE = re.compile(rb"RTSP/\d\.\d +[1-9]\d\d(?:\s.*)?|[A-Z_]+ +\S+ +RTSP/\d\.\d\s*")
_LENGTH = re.compile("[0-9]{1,20}")
_NOT_RTSP = "it does not speak RTSP: is this an RTSP port, such as 554?"
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_PACKET_START = ord("$")


@dataclass
class Message:
    """A request or a reply."""

    first_line: str
    headers: httpx.Headers
    body: bytes

    def __bytes__(self) -> bytes:
        lines = [self.first_line.encode("latin-1"), *map(b": ".join, self.headers.raw)]
        return b"\r\n".join([*lines, b"", self.body])


class Splitter:
    """Cuts the bytes of one direction into messages and runs of packets."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._awaited_bytes = 0  # of a message whose body is still coming

    def feed(self, data: bytes) -> list[Message | bytes]:
        """Everything that `data` completes, in order.

        Raises:
            RemoteError: It is not RTSP, or a message is too long.
        """
        self._buffer += data
        parts: list[Message | bytes] = []
        while part := self._take_packets() or self._take_message():
            parts.append(part)
        return parts

    def _take_packets(self) -> bytes:
        """A packet is `$`, a channel, a length of two bytes, and the data."""
        buffer, end = self._buffer, 0
        while end < len(buffer):
            if buffer[end] == _PACKET_START:
                size = 4 + int.from_bytes(buffer[end + 2 : end + 4])
            elif buffer[end : end + 1].isupper():  # a message starts
                break
            else:  # an invalid byte, which is left to FFmpeg
                size = 1
            if end + size > len(buffer):
                break
            end += size
        return self._take_bytes(end)

    def _take_message(self) -> Message | None:
        if not self._buffer[:1].isupper() or len(self._buffer) < self._awaited_bytes:
            return None
        if not (blank := _BLANK_LINE.search(self._buffer, 0, _MAX_HEAD_BYTES)):
            if len(self._buffer) >= _MAX_HEAD_BYTES:
                raise RemoteError(_NOT_RTSP)
            return None
        first_line, *lines = bytes(self._buffer[: blank.start()]).splitlines()
        pairs = (line.partition(b":") for line in lines)
        headers = httpx.Headers([(name.strip(), value.strip()) for name, _, value in pairs])
        length = headers.get("Content-Length", "0")
        is_rtsp = _FIRST_LINE.fullmatch(first_line) and _LENGTH.fullmatch(length)
        if not is_rtsp or int(length) > _MAX_BODY_BYTES:
            raise RemoteError(_NOT_RTSP)
        if len(self._buffer) < (size := blank.end() + int(length)):
            self._awaited_bytes = size
            return None
        self._awaited_bytes = 0
        return Message(first_line.decode("latin-1"), headers, self._take_bytes(size)[blank.end() :])

    def _take_bytes(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken
