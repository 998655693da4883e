"""Decodes JPEG files, and detects truncated ones."""

import io
import re
from contextlib import suppress

import cv2
import numpy as np

from ..errors import ImageError, ImageTooLargeError
from .arrays import Pixels
from .formats import Header, open_undecoded

MAX_SCANS = 256  # each scan of a progressive file is a pass over it; encoders write about ten
GREY_FLAGS = {
    1: cv2.IMREAD_GRAYSCALE,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
"""OpenCV's flag for decoding the brightness alone, by how many times it is reduced."""
_SCAN_MARKER, _END_MARKER = b"\xff\xda", b"\xff\xd9"
_SCAN_HEADER = re.compile(
    rb"\xff\xda\0(?:\x08\x01.{5}|\x0a\x02.{7}|\x0c\x03.{9}|\x0e\x04.{11})", re.DOTALL
)
# Arbitrary data, after each of the eight restart markers in case the decoder is waiting for one.
_FILLER = b"".join(bytes(range(1, 255)) + bytes([0xFF, 0xD0 + n]) for n in [*range(8), 0])


def check_scans(data: bytes, header: Header) -> None:
    """Rejects a file with so many scans that it would take minutes to decode."""
    if header.progressive and data.count(_SCAN_MARKER) > MAX_SCANS:
        raise ImageTooLargeError(f"the JPEG has over {MAX_SCANS} progressive scans")


def get_upright_size(header: Header) -> tuple[int, int]:
    width, height = header.stored_wh
    return (height, width) if header.orientation in (5, 6, 7, 8) else (width, height)


def decode_jpeg(data: bytes, header: Header, reduction: int | None) -> Pixels:
    """Upright: the brightness reduced by a key of `GREY_FLAGS`, or with None the colours."""
    if not data.endswith(_END_MARKER):
        data = _add_end_marker(data, header)
    flags = cv2.IMREAD_COLOR if reduction is None else GREY_FLAGS[reduction]
    pixels, reduction = cv2.imdecode(np.frombuffer(data, np.uint8), flags), reduction or 1
    # Some programs add an end marker to a cut file, and libjpeg then pads it with flat grey.
    if pixels is None or (
        _has_grey_corner(pixels, reduction) and _is_truncated(data[: data.rfind(_END_MARKER)], 8)
    ):
        raise ImageError("the JPEG image is truncated or damaged")
    if abs(pixels.shape[1] * reduction - get_upright_size(header)[0]) >= reduction:
        raise ImageError("the JPEG's EXIF data is damaged, so which way is up is unclear")
    return pixels


def _add_end_marker(data: bytes, header: Header) -> bytes:
    """Some cameras leave the marker out. It is added if nothing else is missing."""
    image = open_undecoded("JPEG", file := io.BytesIO(data))
    first_scan = data.rfind(_SCAN_MARKER, 0, file.tell())  # past the EXIF thumbnail's markers
    if data.find(_END_MARKER, first_scan) >= 0:
        return data
    if data.endswith(bytes(16)):  # space that was never written, which would decode as image
        data = data.rstrip(b"\0")
        data += b"\0" * data.endswith(b"\xff")  # that zero belongs to the byte before it
    if header.progressive:  # its last scans hold fine detail, which only the full size shows
        whole = _has_every_scan(data, first_scan, len(image.mode)) and not _is_truncated(data, 1)
    else:
        whole = not _is_truncated(data, 8)
    if not whole:
        raise ImageError("the JPEG image is truncated or damaged")
    return data + _END_MARKER


def _has_every_scan(data: bytes, first_scan: int, components: int) -> bool:
    """Whether scans bring all 64 coefficients of each component down to their last bit."""
    finished = 0
    for scan in _SCAN_HEADER.findall(data, first_scan):
        first, last, bit_positions = scan[-3:]
        if bit_positions & 0x0F == 0:
            finished += scan[4] * (last - first + 1)
    return finished >= 64 * components


def _has_grey_corner(pixels: Pixels, reduction: int) -> bool:
    n = min(4, 8 // reduction)
    corners = pixels[-n:, -n:], pixels[-n:, :n], pixels[:n, -n:], pixels[:n, :n]
    return any(corner.flat[0] == 128 and (corner == 128).all() for corner in corners)


def _is_truncated(unended: bytes, reduction: int) -> bool:
    """Whether added data changes the image: only a decoder that ran out reads on into it."""

    def decode_bytes(
        data: bytes,
    ) -> bytes:  # by Pillow, as OpenCV would print warnings about the filler
        with suppress(OSError, SyntaxError):
            image = open_undecoded("JPEG", io.BytesIO(data + _END_MARKER))
            image.draft("L", (max(1, image.width // reduction), max(1, image.height // reduction)))
            return image.tobytes()
        return b""

    unended = unended.rstrip(b"\xff")  # half of a marker
    return decode_bytes(unended + _FILLER) != decode_bytes(unended)
