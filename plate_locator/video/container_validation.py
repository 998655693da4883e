"""Validates the structure of a video file.

FFmpeg skips what it cannot parse, and neither OpenCV nor PyAV says so: what is left looks like a
pause in the recording. But most containers are a chain of elements that each state their size, and
damage that loses a frame breaks the chain.
"""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from .elements import Element, find_marker, is_fourcc, read_head
from .mp4 import Mp4Boxes, is_mp4

_MATROSKA_SEGMENT, _MATROSKA_CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_MPEG_PACK = b"\0\0\1\xba"
_ASF_HEADER = b"\x30\x26\xb2\x75"
_FLV_H264_KEY_FRAME = b"\0\0\0\x17\x01"


@dataclass
class Container:
    """The result of validating a file. An unknown format has the defaults."""

    damaged: bool = False
    """The chain is broken somewhere."""
    broken_end: float = 0.0
    """The bytes after a break from which it never resumes, as a multiple of those before."""
    cut_short: bool = False
    """The file stops inside an element."""
    states_length: bool = True
    """If not, FFmpeg takes its length from the last frames that it finds."""
    counts_frames: bool = False
    """Its declared number of frames is a count, and not a guess from its length."""
    shown_seconds: float = math.inf
    """How much of the video an MP4 file's edit list shows."""

    @property
    def has_lost_data(self) -> bool:
        """By structure alone. An MP4 file with an index is validated by its frame count instead."""
        is_padded = self.broken_end and not self.states_length  # recorders preallocate space
        return (self.damaged and not is_padded) or (self.cut_short and not self.counts_frames)


def inspect_container(path: Path) -> Container:
    """Follows the chain of an MP4, Matroska, AVI, FLV, ASF or MPEG program or transport stream."""
    try:
        with path.open("rb") as file:
            return _inspect_file(file)
    except OSError:  # such as a bad sector
        return Container(damaged=True)


def _inspect_file(file: BinaryIO) -> Container:
    start = file.read(1024)
    if is_mp4(start):
        boxes = Mp4Boxes(file)
        found = _walk_elements(file, boxes.parse_box, b"moof", marker_offset=4)
        if boxes.fragmented:
            return replace(found, states_length=False)
        # FFmpeg goes by the index and not by the chain, so it skips no frame silently.
        return Container(
            cut_short=found.cut_short, counts_frames=True, shown_seconds=boxes.shown_seconds
        )
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return _walk_elements(
            file, _parse_matroska_element, _MATROSKA_CLUSTER, root=_MATROSKA_SEGMENT
        )
    if start.startswith(b"RIFF"):
        found = _walk_elements(file, _parse_avi_chunk, b"idx1", root=b"RIFF")
        # AVI has no time stamps, so frames that FFmpeg skips may be missed only at the end.
        found.counts_frames = found.damaged
        return found
    if start.startswith(b"FLV"):
        return _walk_elements(file, _parse_flv_tag, _FLV_H264_KEY_FRAME, marker_offset=8)
    if start.startswith(_ASF_HEADER):
        return _walk_elements(file, _parse_asf_object)
    if start.startswith(_MPEG_PACK):
        return replace(
            _walk_elements(file, _parse_program_stream_packet, _MPEG_PACK), states_length=False
        )
    for packet_bytes, first in ((188, 0), (192, 4)):
        if start[first::packet_bytes].startswith(b"GGGG"):
            return _inspect_transport_stream(file, packet_bytes, first)
    return Container()


def _walk_elements(
    file: BinaryIO,
    parse: Callable[[bytes], Element],
    marker: bytes = b"",
    marker_offset: int = 0,
    root: bytes | None = None,
) -> Container:
    """Steps from element to element, and past a break to the next one that holds `marker`.

    An element that starts with `root` holds the whole video, so what follows it is ignored.
    """
    found, offset, size = Container(), 0, file.seek(0, 2)
    root_end = size
    while offset < size:
        element = parse(head := read_head(file, offset))
        if element and root and head.startswith(root):
            root_end = offset + element[1] if element[1] > element[0] else size
        elif offset >= root_end:
            break
        if element and offset + element[0] <= size:
            found.cut_short |= offset + element[1] > size
            offset += element[0]
        elif marker and (resumes := find_marker(file, marker, offset + marker_offset + 1)):
            found.damaged, offset = True, resumes - marker_offset
        elif element:
            return replace(found, cut_short=True)
        else:
            return replace(found, damaged=True, broken_end=(size - offset) / max(offset, 1))
    return found


def _parse_matroska_element(head: bytes) -> Element:
    """An id and a size, each of which gives its own length by its leading zero bits."""
    id_bytes = 9 - head[0].bit_length()
    size_bytes = 9 - head[id_bytes].bit_length()
    if id_bytes > 4 or size_bytes > 8:
        return None
    header, unknown = id_bytes + size_bytes, (1 << 7 * size_bytes) - 1
    size = int.from_bytes(head[id_bytes:header]) & unknown
    whole = header + (0 if size == unknown else size)
    return header if head.startswith((_MATROSKA_SEGMENT, _MATROSKA_CLUSTER)) else whole, whole


def _parse_avi_chunk(head: bytes) -> Element:
    name, size = struct.unpack_from("<4sI", head)
    if not is_fourcc(name):
        return None
    if name in (b"RIFF", b"LIST"):  # written to a pipe, their size is left at its greatest
        return 12, 0 if size == 0xFFFFFFFF else 8 + size
    return 8 + size + size % 2, 8 + size


def _parse_flv_tag(head: bytes) -> Element:
    if head.startswith(b"FLV"):
        return 13, 13
    size = 15 + int.from_bytes(head[1:4])
    return (size, size) if head[0] in (8, 9, 18) else None  # audio, video or metadata


def _parse_asf_object(head: bytes) -> Element:
    size = int.from_bytes(head[16:24], "little")
    return (size, size) if size >= 24 else None


def _parse_program_stream_packet(head: bytes) -> Element:
    if head[:3] != b"\0\0\1" or head[3] < 0xB9:
        return None
    if head.startswith(_MPEG_PACK):
        size = 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12  # MPEG-2, or else MPEG-1
    else:
        size = 4 if head[3] == 0xB9 else 6 + int.from_bytes(head[4:6])  # 0xB9 ends the stream
    return size, size


def _inspect_transport_stream(file: BinaryIO, packet_bytes: int, first: int) -> Container:
    """Its packets are of one size, and each starts with a G."""
    file.seek(first)
    chunks = iter(lambda: file.read(packet_bytes * 4096), b"")
    starts = b"".join(chunk[::packet_bytes] for chunk in chunks)
    zeroed_end = len(starts) / len(starts.rstrip(b"\0")) - 1
    return Container(damaged=bool(starts.strip(b"G")), broken_end=zeroed_end, states_length=False)
