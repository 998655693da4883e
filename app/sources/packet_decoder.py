"""Decodes each frame at its own size, from packets that another capture has demultiplexed.

A capture scales every frame to the size that it found on opening, and gives none if it found no
size, as when the first keyframe is many seconds away. So one capture only reads packets, and each
run of packets of one size is fed to a decoding capture of its own, as an elementary stream.
"""

import heapq
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter

import cv2

from .capture import GrabbedFrame, get_frame_size, grab_frames, open_capture

MAX_REORDERED_FRAMES = 16
"""That an H.264 or H.265 decoder may hold back."""
_RAW_MODE = -1  # of CAP_PROP_FORMAT: `retrieve` gives packets


@dataclass(frozen=True)
class Packet:
    """One frame, still encoded."""

    data: bytes
    size_wh: tuple[int, int]
    timestamp: float
    failure_count: int
    """The packets that could not be read just before it."""


@dataclass(frozen=True)
class _Codec:
    demuxer: str
    size_header: re.Pattern[bytes]
    """Matches the start of the header that holds the frame size."""
    delimiter: bytes = b""
    """Ends a frame. Without one, FFmpeg's parser waits for the start of the next frame."""


def _compile_unit_pattern(unit_type: bytes) -> re.Pattern[bytes]:
    """For up to 256 bytes of a unit, which lies between two start codes (00 00 01)."""
    return re.compile(rb"\x00\x00\x01" + unit_type + rb"(?:(?!\x00\x00[\x00\x01]).){1,256}", re.S)


_CODECS = {  # by CAP_PROP_FOURCC
    b"h264": _Codec("h264", _compile_unit_pattern(rb"[\x27\x47\x67]"), b"\0\0\1\x09\xf0"),
    b"hevc": _Codec("hevc", _compile_unit_pattern(rb"\x42\x01"), b"\0\0\1\x46\x01\x50"),
    b"FMP4": _Codec("m4v", _compile_unit_pattern(rb"[\x20-\x2f]")),
    b"MJPG": _Codec("mjpeg", re.compile(rb"\xff\xc0.{7}", re.S)),
}


class PacketDecoder:
    """Switches `capture`, from which nothing has been grabbed yet, to reading packets."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._codec = _CODECS[_get_fourcc(capture)]
        capture.set(cv2.CAP_PROP_FORMAT, _RAW_MODE)
        _, extradata = capture.retrieve(flag=int(capture.get(cv2.CAP_PROP_CODEC_EXTRADATA_INDEX)))
        headers = b"" if extradata is None else extradata.tobytes()
        # MP4's and Matroska's have no start codes, and OpenCV inserts them into the packets.
        self._initial_headers = headers if headers.startswith(b"\0\0") else b""

    @staticmethod
    def supports_codec(capture: cv2.VideoCapture) -> bool:
        return _get_fourcc(capture) in _CODECS

    def has_size_change(self, grabbed: Iterable[GrabbedFrame]) -> bool:
        """Whether the capture's packets hold frames of more than one size."""
        pairs = pairwise(self._read_packets(grabbed))
        return any(previous.size_wh != packet.size_wh for previous, packet in pairs)

    def decode_frames(self, grabbed: Iterable[GrabbedFrame]) -> Iterator[GrabbedFrame]:
        """The frames in the capture's packets.

        Raises:
            ImageTooLargeError: A frame is over the pixel limit.
        """
        for _, run in groupby(self._read_packets(grabbed), attrgetter("size_wh")):
            stream = _ElementaryStream(run, self._codec.delimiter)
            with self._open_decoder(stream) as decoder:
                while decoder.isOpened() and not stream.is_exhausted:
                    if decoder.grab():
                        yield stream.describe_frame(decoder)
                    elif not stream.is_exhausted:  # the last delimiter fails, as an empty frame
                        stream.failure_count += 1
                for _ in grab_frames(decoder):  # those held back for reordering
                    yield stream.describe_frame(decoder)
            if stream.error:
                raise stream.error

    def _read_packets(self, grabbed: Iterable[GrabbedFrame]) -> Iterator[Packet]:
        """Those before the first size header are dropped."""
        size_wh, last_headers = None, None
        for each in grabbed:
            if (array := each.get_pixels()) is None:  # in raw mode, the packet's bytes
                continue
            data = array.tobytes() if size_wh else self._initial_headers + array.tobytes()
            headers = self._codec.size_header.findall(data)  # a stale one may come first
            if headers and headers != last_headers and (probed := self._probe_size(data)):
                size_wh, last_headers = probed, headers
            if size_wh:
                yield Packet(data, size_wh, each.timestamp, each.failure_count)

    def _probe_size(self, data: bytes) -> tuple[int, int] | None:
        packet = Packet(data, size_wh=(0, 0), timestamp=0.0, failure_count=0)
        with self._open_decoder(_ElementaryStream(iter([packet]), b"")) as decoder:
            size_wh = get_frame_size(decoder)
        return size_wh if all(size_wh) else None

    def _open_decoder(self, stream: _ElementaryStream) -> AbstractContextManager[cv2.VideoCapture]:
        # With the minimum probesize, opening reads one frame. By default it waits for twenty.
        return open_capture(stream, f"input_format;{self._codec.demuxer}", "probesize;32")


class _ElementaryStream(io.BufferedIOBase):
    """Packets as one byte stream, which FFmpeg reads by calling back.

    Attributes:
        error: What `packets` raised. It cannot pass through FFmpeg, so it ends the stream.
    """

    def __init__(self, packets: Iterator[Packet], delimiter: bytes) -> None:
        self._packets, self._delimiter = packets, delimiter
        self._buffer = io.BytesIO()
        self._pending_timestamps: list[float] = []
        self.failure_count, self.is_exhausted = 0, False
        self.error: BaseException | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if data := self._buffer.read(size):
            return data
        try:
            packet = next(self._packets, None)
        except BaseException as error:
            packet, self.error = None, error
        if packet is None:
            self.is_exhausted = True
            return b""
        self._buffer = io.BytesIO(packet.data + self._delimiter)
        self.failure_count += packet.failure_count
        heapq.heappush(self._pending_timestamps, packet.timestamp)
        if len(self._pending_timestamps) > MAX_REORDERED_FRAMES + 2:  # a packet gave no frame
            heapq.heappop(self._pending_timestamps)
        return self._buffer.read(size)

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return -1  # OpenCV's value for a stream that cannot seek

    def describe_frame(self, decoder: cv2.VideoCapture) -> GrabbedFrame:
        """An elementary stream has no timestamps. Frames come out in their packets' time order."""
        timestamp = heapq.heappop(self._pending_timestamps) if self._pending_timestamps else 0.0
        failure_count, self.failure_count = self.failure_count, 0
        return GrabbedFrame(decoder, timestamp, failure_count)


def _get_fourcc(capture: cv2.VideoCapture) -> bytes:
    return max(0, int(capture.get(cv2.CAP_PROP_FOURCC))).to_bytes(4, "little")
