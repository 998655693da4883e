"""Splits a motion-JPEG stream into its images.

Cameras get multipart's boundaries, lengths and line ends wrong in many ways, so those are ignored,
and each image is found by its JPEG markers.
"""

import re
from collections.abc import Iterable, Iterator

from .frames import SourceError

MAX_IMAGE_BYTES = 25_000_000
_START, _END = b"\xff\xd8\xff", b"\xff\xd9"
_START_OR_END = re.compile(rb"\xff[\xd8\xd9]")
# Any header segment but the one that starts the scan: padding, its marker, and its length.
_SEGMENT = re.compile(rb"\xff{1,256}[\xc0-\xcf\xdb-\xfe](..)", re.DOTALL)


def split_jpegs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each image, as soon as it is complete. One without an end marker ends at the next image.

    Raises:
        SourceError: `MAX_IMAGE_BYTES` have arrived without a complete image.
    """
    buffer, pending_bytes = bytearray(), 0
    headers_end, scan_offset = 2, 0  # kept across chunks, so no byte is scanned twice
    for chunk in chunks:
        buffer += chunk
        if (pending_bytes := pending_bytes + len(chunk)) > MAX_IMAGE_BYTES:
            raise SourceError(f"the stream has no JPEG picture within {MAX_IMAGE_BYTES} bytes")
        while (start := buffer.find(_START)) >= 0:
            del buffer[:start]
            # Headers are skipped, since they may hold a thumbnail with its own markers.
            while segment := _SEGMENT.match(buffer, headers_end):
                headers_end = segment.start(1) + max(2, int.from_bytes(segment[1]))
            if not (marker := _START_OR_END.search(buffer, max(headers_end, scan_offset))):
                scan_offset = len(buffer) - 1
                break
            end = marker.end() if marker[0] == _END else marker.start()
            yield bytes(buffer[:end])
            del buffer[:end]
            pending_bytes, headers_end, scan_offset = len(buffer), 2, 0
        else:
            del buffer[: 1 - len(_START)]
