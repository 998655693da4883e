"""The boxes of MP4 and QuickTime files (ISO 14496-12), as far as damage to them matters."""

import math
import struct
from collections.abc import Iterator
from typing import BinaryIO

from .elements import HEAD_BYTES, Element, find_marker, is_fourcc, read_head

_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"styp")
_PARENT_BOXES = (b"moov", b"trak", b"edts", b"mdia", b"moof", b"traf")
_MAX_EDIT_LIST_BYTES = 1 << 20
_LONG_HEADER_BYTES = 16  # of a box whose size has 64 bits


def is_mp4(start: bytes) -> bool:
    """Whether a file that starts with these bytes is MP4 or QuickTime."""
    return start[4:8] in _FIRST_BOXES


class Mp4Boxes:
    """Parses a file's boxes one by one, and notes what they say of the video.

    Attributes:
        fragmented: It is a series of fragments, each with an index of its own, as recorders write.
        shown_seconds: How much of the video its edit list shows; infinite if it has none.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.fragmented = False
        self.shown_seconds = self._track_seconds = math.inf
        self._timescale = 1

    def parse_box(self, head: bytes) -> Element:
        """The box whose first bytes, `head`, have just been read from the file."""
        size, name, long_size = struct.unpack_from(">I4sQ", head)
        header = _LONG_HEADER_BYTES if size == 1 else 8
        if size == 0 and name == b"mdat":  # it runs to the end of the file
            size = HEAD_BYTES - self._file.tell() + self._file.seek(0, 2)
        elif size == 1:
            size = long_size
        if size < header or not is_fourcc(name):
            return None
        wide = head[8] == 1  # a box of version 1 has times of 64 bits
        if name == b"mvex":
            self.fragmented = True
        elif name == b"mvhd":
            self._timescale = struct.unpack_from(">I", head, 28 if wide else 20)[0] or 1
        elif name == b"trak":
            self._track_seconds = math.inf
        elif name == b"elst" and size <= _MAX_EDIT_LIST_BYTES:
            self._track_seconds = self._read_edit_list_seconds(size, ">Qq4x" if wide else ">Ii4x")
        elif name == b"hdlr" and head[16:20] == b"vide" and math.isinf(self.shown_seconds):
            self.shown_seconds = self._track_seconds
        return header if name in _PARENT_BOXES else size, size

    def _read_edit_list_seconds(self, box_bytes: int, layout: str) -> float:
        self._file.seek(max(0, self._file.tell() - HEAD_BYTES + 16))
        data = self._file.read(max(0, box_bytes - 16))
        edits = struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)])
        ticks = sum(length for length, start in edits if start >= 0)  # a start of -1 is a delay
        return ticks / self._timescale or math.inf


def find_damaged_fragments(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """Each span from a break in the chain of boxes, or its fragment's index, to the next index.

    A span is long enough for the header of a box that would skip it.
    """
    boxes, offset, size = Mp4Boxes(file), 0, file.seek(0, 2)
    index_start = index_end = 0
    while offset < size:
        box = boxes.parse_box(head := read_head(file, offset))
        if box and offset + box[1] <= (index_end if offset < index_end else size):
            if head[4:8] == b"moof":
                index_start, index_end = offset, offset + box[1]
            offset += box[0]
        elif boxes.fragmented and (
            name := find_marker(file, b"moof", offset + _LONG_HEADER_BYTES + 4)
        ):
            yield index_start if offset < index_end else offset, name - 4
            offset, index_end = name - 4, 0
        else:
            return
