"""Encodes pixels as an image file."""

import cv2

from ..errors import ImageError
from .arrays import Pixels


def encode(pixels: Pixels, suffix: str = ".jpg") -> bytes:
    """The bytes of an image file, with no metadata.

    Args:
        pixels: A grey or BGR array.
        suffix: Names the format: `.jpg`, `.png`, `.webp`, `.bmp` or `.tiff`.

    Raises:
        ImageError: That format cannot be written, or cannot hold an image so large.
    """
    suffix = ".jpg" if suffix.lower() == ".jfif" else suffix.lower()
    try:
        written, data = cv2.imencode(suffix, pixels)
    except cv2.error:
        written = False
    if not written:
        raise ImageError(f"cannot write a {pixels.shape[1]}x{pixels.shape[0]} image as '{suffix}'")
    return data.tobytes()
