"""What video containers have in common: they are chains of elements that state their size."""

from typing import BinaryIO

HEAD_BYTES = 32
_CHUNK_BYTES = 1 << 13  # small, since one is read at every break in the chain

Element = tuple[int, int] | None
"""Bytes to the next element or the first child, and the element's whole size. None if invalid."""


def read_head(file: BinaryIO, offset: int) -> bytes:
    """`HEAD_BYTES` bytes from offset `offset`, with zeros for any past the end."""
    file.seek(offset)
    return file.read(HEAD_BYTES).ljust(HEAD_BYTES, b"\0")


def find_marker(file: BinaryIO, marker: bytes, offset: int) -> int | None:
    """The offset of the first `marker` from `offset` on."""
    while True:
        file.seek(offset)
        chunk = file.read(_CHUNK_BYTES + len(marker))
        if (index := chunk.find(marker)) >= 0:
            return offset + index
        if len(chunk) <= _CHUNK_BYTES:
            return None
        offset += _CHUNK_BYTES


def is_fourcc(four_bytes: bytes) -> bool:
    """Whether they could name an MP4 box or an AVI chunk."""
    return all(32 <= byte < 127 or byte == 0xA9 for byte in four_bytes)  # 0xA9 is Apple's ©
